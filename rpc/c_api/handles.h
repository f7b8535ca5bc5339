// What the C API's handles are, and the fence that stops exceptions.
#pragma once

#include <list>
#include <mutex>
#include <stdexcept>

#include <boost/container/small_vector.hpp>

#include <rdmarpc/client.h>
#include <rdmarpc/rdmarpc.h>
#include <rdmarpc/server.h>

struct rdmarpc_loop {
  rdmarpc::EventLoop loop;
};

struct rdmarpc_registration {
  rdmarpc::Registration registration;
};

struct rdmarpc_server {
  explicit rdmarpc_server(const rdmarpc::ServerOptions& options) : server(options) {}
  std::mutex mutex;
  std::list<std::string> urls;
  rdmarpc::Server server;
};

namespace rdmarpc::c_api {

/// Does nothing if `out` is null.
void describe(const Error& error, rdmarpc_error* out) noexcept;
/// For a catch block.
void describe_exception(rdmarpc_error* out) noexcept;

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

/// A fence for encoding, whose failure is sticky.
template <typename Body>
void encode(Encoder& out, Body body) noexcept {
  out.require(fence(nullptr, [&] {
    body();
    return true;
  }));
}

/// The handle of a call, reply or request lives in that thing's own memory, so it needs no
/// allocation. `take` moves it out, which ends the handle.
template <typename Handle, typename Owner, typename... More>
Handle* embed(Owner owner, More... more) {
  const rdmarpc::MutableBytes memory = owner.allocate(sizeof(Handle));
  return new (memory.data()) Handle{std::move(owner), more...};
}

template <typename Handle>
Handle take(Handle* handle) {
  Handle taken = std::move(*handle);
  handle->~Handle();
  return taken;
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

inline rdmarpc_encoder* to_c(Encoder& out) { return reinterpret_cast<rdmarpc_encoder*>(&out); }
inline rdmarpc_decoder* to_c(XdrReader& in) { return reinterpret_cast<rdmarpc_decoder*>(&in); }

}  // namespace rdmarpc::c_api
