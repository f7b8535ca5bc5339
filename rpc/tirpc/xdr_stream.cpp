#include "rpc/tirpc/xdr_stream.h"

#include <array>

#include "proto/bytes.h"

namespace rdmarpc::tirpc {
namespace {

bool run(xdr_op operation, Bytes memory, xdrproc_t routine, void* value) {
  XDR stream{};
  auto* const start = const_cast<char*>(reinterpret_cast<const char*>(memory.data()));
  xdrmem_create(&stream, start, to_u32(memory.size()), operation);
  return routine == nullptr || routine(&stream, value) != 0;
}

/// An encoding stream that grows. Measuring first would run a routine twice, and some have state.
class GrowingStream {
 public:
  explicit GrowingStream(XdrWriter& out) : out_(out) {}

  bool run(xdrproc_t routine, void* value) {
    static constexpr XDR::xdr_ops kOperations{
        .x_getlong = [](XDR*, long*) -> bool_t { return FALSE; },
        .x_putlong = [](XDR* stream, const long* word) -> bool_t {
          std::array<std::byte, 4> bytes{};
          store_be(bytes, 0, static_cast<std::uint32_t>(*word));
          return of(stream).put(bytes);
        },
        .x_getbytes = [](XDR*, char*, u_int) -> bool_t { return FALSE; },
        .x_putbytes =
            [](XDR* stream, const char* data, u_int size) {
              return of(stream).put(std::as_bytes(std::span(data, size)));
            },
        .x_getpostn = [](XDR* stream) { return to_u32(of(stream).position_); },
        .x_setpostn = [](XDR* stream, u_int position) { return of(stream).seek(position); },
        .x_inline = [](XDR*, u_int) -> std::int32_t* { return nullptr; },
        .x_destroy = [](XDR*) {},
        .x_control = [](XDR*, int, void*) -> bool_t { return FALSE; }};
    XDR stream{XDR_ENCODE, &kOperations, nullptr, this, nullptr, 0};
    return routine(&stream, value) != 0;
  }

 private:
  static GrowingStream& of(XDR* stream) { return *static_cast<GrowingStream*>(stream->x_private); }

  bool_t seek(std::size_t position) {
    if (position < start_ || position > out_.written().size()) return FALSE;
    position_ = position;
    return TRUE;
  }

  bool_t put(Bytes bytes) noexcept try {
    const std::size_t end = position_ + bytes.size();
    if (end > out_.written().size()) out_.extend(end - out_.written().size());
    if (!out_.ok()) return FALSE;
    copy_bytes(bytes, {const_cast<std::byte*>(out_.written().data()) + position_, bytes.size()});
    position_ = end;
    return TRUE;
  } catch (const std::bad_alloc&) {
    return FALSE;
  }

  XdrWriter& out_;
  std::size_t start_ = out_.written().size();
  std::size_t position_ = start_;
};

}  // namespace

bool encode(XdrWriter& out, xdrproc_t routine, void* value) {
  return out.ok() && (routine == nullptr || GrowingStream(out).run(routine, value));
}

bool decode(Bytes message, xdrproc_t routine, void* value) {
  return run(XDR_DECODE, message, routine, value);
}

bool_t free_decoded(xdrproc_t routine, void* value) {
  return run(XDR_FREE, {}, routine, value) ? TRUE : FALSE;
}

}  // namespace rdmarpc::tirpc
