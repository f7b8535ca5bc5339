// What generated code uses for a type that only a C header defines: that type's own XDR routine.
// Applications need none of it.
#pragma once

#include <rpc/rpc.h>

#include <rdmarpc/typed_xdr.h>

namespace rdmarpc::xdr {

/// `Routine` is a lambda that calls xdr_T().
template <typename T, typename Routine>
bool_t run_routine(XDR* stream, void* value) {
  return Routine()(stream, static_cast<T*>(value));
}

template <typename T, typename Routine>
void code_foreign(Writer& out, T& value, Routine /*routine*/) {
  const auto run = run_routine<T, Routine>;
  const MutableBytes space =
      out.stream().extend(xdr_sizeof(reinterpret_cast<xdrproc_t>(run), &value));
  XDR stream{};
  xdrmem_create(&stream, reinterpret_cast<char*>(space.data()), static_cast<u_int>(space.size()),
                XDR_ENCODE);
  out.require(run(&stream, &value) != 0 && xdr_getpos(&stream) == space.size());
}

template <typename Stream, typename Owner, typename T, typename Routine>
void code_foreign(Reader<Stream, Owner>& in, T& value, Routine /*routine*/) {
  const auto release = [](void* decoded) {
    xdr_free(reinterpret_cast<xdrproc_t>(run_routine<T, Routine>), decoded);
  };
  if (!in.ok() || !in.release_later(release, &value)) return;
  const Bytes rest = in.stream().rest();
  XDR stream{};
  xdrmem_create(&stream, const_cast<char*>(reinterpret_cast<const char*>(rest.data())),
                static_cast<u_int>(rest.size()), XDR_DECODE);
  if (in.require(run_routine<T, Routine>(&stream, &value) != 0)) {
    in.stream().fixed(xdr_getpos(&stream));
  }
}

}  // namespace rdmarpc::xdr
