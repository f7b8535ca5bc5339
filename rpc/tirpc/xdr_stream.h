// Runs libtirpc's XDR routines on our messages.
#pragma once

#include <rpc/rpc.h>

#include <rdmarpc/xdr.h>

namespace rdmarpc::tirpc {

/// A null routine stands for xdr_void.
bool encode(XdrWriter& out, xdrproc_t routine, void* value);
bool decode(Bytes message, xdrproc_t routine, void* value);
bool_t free_decoded(xdrproc_t routine, void* value);

template <typename T>
xdrproc_t as_routine(bool_t (*routine)(XDR*, T*)) {
  return reinterpret_cast<xdrproc_t>(reinterpret_cast<void (*)()>(routine));
}

}  // namespace rdmarpc::tirpc
