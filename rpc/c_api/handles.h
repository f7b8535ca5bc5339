// What the C API's handles are.
#pragma once

#include <list>
#include <mutex>

#include <rdmarpc/server.h>

#include "rpc/c_api/conversions.h"

struct rdmarpc_client {
  rdmarpc::Client client;
};

struct rdmarpc_call {
  rdmarpc::Call call;
  rdmarpc::Client* client;
};

struct rdmarpc_request {
  rdmarpc::Request request;
};

struct rdmarpc_server {
  explicit rdmarpc_server(const rdmarpc::ServerOptions& options) : server(options) {}
  std::mutex mutex;
  std::list<std::string> urls;
  rdmarpc::Server server;
};

namespace rdmarpc::c_api {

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

inline Server::Handler from_c(rdmarpc_handler* handler, void* context) {
  return [handler, context](Request request) {
    handler(context, embed<rdmarpc_request>(std::move(request)));
  };
}

inline rdmarpc_encoder* to_c(Encoder& out) { return reinterpret_cast<rdmarpc_encoder*>(&out); }
inline rdmarpc_decoder* to_c(XdrReader& in) { return reinterpret_cast<rdmarpc_decoder*>(&in); }

}  // namespace rdmarpc::c_api
