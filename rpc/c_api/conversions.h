// Between C's values and C++'s, and the fence that stops exceptions. The NFS client's C API, which
// is in another library, has a copy of this.
#pragma once

#include <stdexcept>

#include <boost/container/small_vector.hpp>

#include <rdmarpc/client.h>
#include <rdmarpc/rdmarpc.h>

struct rdmarpc_loop {
  rdmarpc::EventLoop loop;
};

struct rdmarpc_registration {
  rdmarpc::Registration registration;
};

namespace rdmarpc::c_api {

static_assert(RDMARPC_FAILED == static_cast<int>(ErrorKind::kFailed));
static_assert(RDMARPC_ERR_CHUNK == static_cast<int>(Status::kErrChunk));

inline void set_error(rdmarpc_error* out, rdmarpc_error_kind kind,
                      std::string_view message) noexcept {
  if (out == nullptr) return;
  *out = {};
  out->kind = kind;
  // It is not cut inside a character of UTF-8.
  std::size_t size = std::min(message.size(), sizeof out->message - 1);
  while (size > 0 && size < message.size() && (message[size] & 0xc0) == 0x80) --size;
  std::ranges::copy(message.substr(0, size), out->message);
}

/// Does nothing if `out` is null.
inline void describe(const Error& error, rdmarpc_error* out) noexcept {
  set_error(out, static_cast<rdmarpc_error_kind>(error.kind), error.message);
  if (out == nullptr) return;
  out->may_have_run = error.may_have_run;
  if (!error.rejection) return;
  out->status = static_cast<rdmarpc_status>(error.rejection->status);
  out->low = error.rejection->low;
  out->high = error.rejection->high;
  out->auth_stat = static_cast<std::uint32_t>(error.rejection->auth);
}

/// For a catch block.
inline void describe_exception(rdmarpc_error* out) noexcept try {
  throw;
} catch (const Exception& error) {
  describe(error.error(), out);
} catch (const std::logic_error& error) {
  set_error(out, RDMARPC_INVALID, error.what());
} catch (const std::exception& error) {
  set_error(out, RDMARPC_NO_RESOURCES, error.what());
} catch (...) {
  set_error(out, RDMARPC_INVALID, "a callback threw an exception");
}

/// Returns what `body` returns; or null or false, if it throws.
template <typename Body>
auto fence(rdmarpc_error* error, Body body) noexcept -> decltype(body()) {
  try {
    return body();
  } catch (...) {
    describe_exception(error);
    return decltype(body())();
  }
}

/// A handle that the caller owns, until its destroy function.
template <typename Handle, typename Content>
Handle* make_handle(Content&& content) {
  return new Handle{std::forward<Content>(content)};
}

/// Fields beyond the caller's `size`, which it was built without, are zero.
template <typename Options>
Options read_options(const Options* given) {
  Options options{};
  if (given == nullptr) return options;
  if (given->size < sizeof given->size) throw std::invalid_argument("the options' size is not set");
  std::memcpy(&options, given, std::min(given->size, sizeof options));
  return options;
}

template <typename T>
void set_unless_zero(T& option, T value) {
  if (value != T()) option = value;
}

template <typename Span, typename Use>
void with_pieces(const iovec* pieces, std::size_t count, Use use) {
  boost::container::small_vector<Span, 16> spans;
  for (const iovec& piece : std::span(pieces, count)) {
    spans.emplace_back(static_cast<std::byte*>(piece.iov_base), piece.iov_len);
  }
  use(std::span<const Span>(spans.data(), spans.size()));
}

inline ClientOptions convert(const rdmarpc_client_options& given) {
  using std::chrono::milliseconds;
  ClientOptions options{.loop = given.loop != nullptr ? &given.loop->loop : nullptr,
                        .poll_time = std::chrono::microseconds(given.poll_us)};
  set_unless_zero(options.connections, given.connections);
  set_unless_zero<std::chrono::nanoseconds>(options.connect_timeout,
                                            milliseconds(given.connect_timeout_ms));
  set_unless_zero<std::chrono::nanoseconds>(options.call_timeout,
                                            milliseconds(given.call_timeout_ms));
  if (const rdmarpc_auth_sys* const auth = given.auth_sys) {
    options.auth_sys = {.machine_name = auth->machine_name != nullptr ? auth->machine_name : "",
                        .uid = auth->uid,
                        .gid = auth->gid,
                        .gids = {auth->gids, auth->gids + auth->gid_count}};
  }
  return options;
}

}  // namespace rdmarpc::c_api
