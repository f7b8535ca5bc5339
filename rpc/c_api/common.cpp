// The C API's errors, loops and XDR.
#include "rpc/c_api/handles.h"

namespace rdmarpc::c_api {
namespace {

static_assert(RDMARPC_NO_RESOURCES == static_cast<int>(ErrorKind::kNoResources));
static_assert(RDMARPC_ERR_CHUNK == static_cast<int>(Status::kErrChunk));

void set_error(rdmarpc_error* out, rdmarpc_error_kind kind, std::string_view message) noexcept {
  if (out == nullptr) return;
  *out = {};
  out->kind = kind;
  // It is not cut inside a character of UTF-8.
  std::size_t size = std::min(message.size(), sizeof out->message - 1);
  while (size > 0 && size < message.size() && (message[size] & 0xc0) == 0x80) --size;
  std::ranges::copy(message.substr(0, size), out->message);
}

Encoder& encoder(rdmarpc_encoder* out) { return *reinterpret_cast<Encoder*>(out); }
XdrReader& reader(rdmarpc_decoder* in) { return *reinterpret_cast<XdrReader*>(in); }
Bytes bytes_at(const void* data, std::size_t size) {
  return {static_cast<const std::byte*>(data), size};
}

}  // namespace

void describe(const Error& error, rdmarpc_error* out) noexcept {
  set_error(out, static_cast<rdmarpc_error_kind>(error.kind), error.message);
  if (out == nullptr) return;
  out->may_have_run = error.may_have_run;
  if (!error.rejection) return;
  out->status = static_cast<rdmarpc_status>(error.rejection->status);
  out->low = error.rejection->low;
  out->high = error.rejection->high;
  out->auth_stat = static_cast<std::uint32_t>(error.rejection->auth);
}

void describe_exception(rdmarpc_error* out) noexcept try {
  throw;
} catch (const std::logic_error& error) {
  set_error(out, RDMARPC_INVALID, error.what());
} catch (const std::exception& error) {
  set_error(out, RDMARPC_NO_RESOURCES, error.what());
} catch (...) {
  set_error(out, RDMARPC_INVALID, "a callback threw an exception");
}

}  // namespace rdmarpc::c_api

using namespace rdmarpc;
using namespace rdmarpc::c_api;

rdmarpc_loop* rdmarpc_loop_create(rdmarpc_error* error) noexcept {
  return fence(error, [] { return make_handle<rdmarpc_loop>(EventLoop()); });
}

void rdmarpc_loop_destroy(rdmarpc_loop* loop) noexcept { delete loop; }
int rdmarpc_loop_descriptor(rdmarpc_loop* loop) noexcept { return loop->loop.descriptor(); }

int rdmarpc_loop_next_timeout(rdmarpc_loop* loop) noexcept { return loop->loop.next_timeout_ms(); }

bool rdmarpc_loop_progress(rdmarpc_loop* loop, int max_wait_ms, rdmarpc_error* error) noexcept {
  return fence(error, [&] {
    loop->loop.progress(max_wait_ms < 0 ? std::chrono::nanoseconds::max()
                                        : std::chrono::milliseconds(max_wait_ms));
    return true;
  });
}

void rdmarpc_registration_destroy(rdmarpc_registration* registration) noexcept {
  delete registration;
}

void rdmarpc_put_u32(rdmarpc_encoder* out, uint32_t value) noexcept {
  encode(encoder(out), [&] { encoder(out).u32(value); });
}

void rdmarpc_put_u64(rdmarpc_encoder* out, uint64_t value) noexcept {
  encode(encoder(out), [&] { encoder(out).u64(value); });
}

void rdmarpc_put_fixed(rdmarpc_encoder* out, const void* data, size_t size) noexcept {
  encode(encoder(out), [&] { encoder(out).fixed(bytes_at(data, size)); });
}

void rdmarpc_put_opaque(rdmarpc_encoder* out, const void* data, size_t size) noexcept {
  encode(encoder(out), [&] { encoder(out).opaque(bytes_at(data, size)); });
}

void rdmarpc_put_bulk(rdmarpc_encoder* out, const iovec* pieces, size_t count) noexcept {
  encode(encoder(out), [&] {
    with_pieces<Bytes>(pieces, count, [&](auto spans) { encoder(out).bulk_pieces(spans); });
  });
}

bool rdmarpc_decoder_ok(const rdmarpc_decoder* in) noexcept {
  return reinterpret_cast<const XdrReader*>(in)->ok();
}

uint32_t rdmarpc_get_u32(rdmarpc_decoder* in) noexcept { return reader(in).u32(); }
uint64_t rdmarpc_get_u64(rdmarpc_decoder* in) noexcept { return reader(in).u64(); }

const void* rdmarpc_get_fixed(rdmarpc_decoder* in, size_t size) noexcept {
  return reader(in).fixed(size).data();
}

const void* rdmarpc_get_opaque(rdmarpc_decoder* in, size_t limit, size_t* size) noexcept {
  const Bytes data = reader(in).opaque(limit);
  *size = data.size();
  return data.data();
}
