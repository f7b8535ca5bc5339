#include "rpc/tirpc/xdr_stream.h"

#include "proto/bytes.h"

namespace rdmarpc::tirpc {
namespace {

bool run(XDR& stream, xdr_op operation, Bytes memory, xdrproc_t routine, void* value) {
  auto* const start = const_cast<char*>(reinterpret_cast<const char*>(memory.data()));
  xdrmem_create(&stream, start, to_u32(memory.size()), operation);
  return routine == nullptr || routine(&stream, value) != 0;
}

}  // namespace

bool encode(XdrWriter& out, xdrproc_t routine, void* value) {
  // A routine that fails measures as 0, and then fails again.
  const MutableBytes space = out.extend(routine != nullptr ? xdr_sizeof(routine, value) : 0);
  XDR stream{};
  return out.ok() && run(stream, XDR_ENCODE, space, routine, value) &&
         xdr_getpos(&stream) == space.size();
}

bool decode(Bytes message, xdrproc_t routine, void* value) {
  XDR stream{};
  return run(stream, XDR_DECODE, message, routine, value);
}

bool_t free_decoded(xdrproc_t routine, void* value) {
  XDR stream{};
  return run(stream, XDR_FREE, {}, routine, value) ? TRUE : FALSE;
}

}  // namespace rdmarpc::tirpc
