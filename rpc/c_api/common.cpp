// The C API's errors, loops and XDR.
#include "rpc/c_api/handles.h"

namespace rdmarpc::c_api {
namespace {

Encoder& encoder(rdmarpc_encoder* out) { return *reinterpret_cast<Encoder*>(out); }
XdrReader& reader(rdmarpc_decoder* in) { return *reinterpret_cast<XdrReader*>(in); }
Bytes bytes_at(const void* data, std::size_t size) {
  return {static_cast<const std::byte*>(data), size};
}

}  // namespace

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
