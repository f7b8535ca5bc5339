// The C API's servers and requests.
#include <rdmarpc/tirpc.h>

#include "rpc/c_api/handles.h"

using namespace rdmarpc;
using namespace rdmarpc::c_api;

static_assert(RDMARPC_IN_ORDER == static_cast<int>(RunOn::kInOrder));

namespace {

ServerOptions convert(const rdmarpc_server_options& given) {
  ServerOptions options{.loop = given.loop != nullptr ? &given.loop->loop : nullptr,
                        .poll_time = std::chrono::microseconds(given.poll_us)};
  set_unless_zero(options.credits, given.credits);
  set_unless_zero(options.workers, given.workers);
  set_unless_zero(options.max_call_bytes, given.max_call_bytes);
  if (given.log == nullptr) return options;
  options.log = [given](LogLevel level, std::string_view message) {
    given.log(given.log_context, static_cast<int>(level), std::string(message).c_str());
  };
  return options;
}

}  // namespace

rdmarpc_server* rdmarpc_server_create(const rdmarpc_server_options* options,
                                      rdmarpc_error* error) noexcept {
  return fence(error, [&] { return make_handle<rdmarpc_server>(convert(read_options(options))); });
}

bool rdmarpc_server_add(rdmarpc_server* server, uint32_t program, uint32_t version,
                        uint32_t procedure, rdmarpc_handler* handler, void* context,
                        rdmarpc_run_on place, rdmarpc_error* error) noexcept {
  return fence(error, [&] {
    server->server.add({program, version, procedure}, from_c(handler, context),
                       static_cast<RunOn>(place));
    return true;
  });
}

bool rdmarpc_svc_register(rdmarpc_server* server, rpcprog_t program, rpcvers_t version,
                          void (*dispatch)(svc_req*, SVCXPRT*), rdmarpc_error* error) noexcept {
  return fence(error, [&] {
    add_dispatch(server->server, program, version, dispatch);
    return true;
  });
}

const char* rdmarpc_server_listen(rdmarpc_server* server, const char* url,
                                  rdmarpc_error* error) noexcept {
  return fence(error, [&]() -> const char* {
    const Result<std::string> bound = server->server.listen(url != nullptr ? url : "");
    if (!bound) {
      describe(bound.error(), error);
      return nullptr;
    }
    const std::scoped_lock lock(server->mutex);
    return server->urls.emplace_back(*bound).c_str();
  });
}

rdmarpc_registration* rdmarpc_server_register(rdmarpc_server* server, void* memory,
                                              size_t size) noexcept {
  return fence(nullptr, [&] {
    return make_handle<rdmarpc_registration>(
        server->server.register_memory({static_cast<std::byte*>(memory), size}));
  });
}

void rdmarpc_server_stop(rdmarpc_server* server, uint32_t grace_ms) noexcept {
  fence(nullptr, [&] { server->server.stop(std::chrono::milliseconds(grace_ms)); });
}

void rdmarpc_server_destroy(rdmarpc_server* server) noexcept { delete server; }

rdmarpc_decoder* rdmarpc_request_args(rdmarpc_request* request) noexcept {
  return to_c(request->request.args());
}

rdmarpc_encoder* rdmarpc_request_results(rdmarpc_request* request) noexcept {
  return to_c(request->request.results());
}

const sockaddr* rdmarpc_request_peer(rdmarpc_request* request) noexcept {
  return &request->request.peer_address();
}

bool rdmarpc_request_auth_sys(rdmarpc_request* request, rdmarpc_auth_sys* auth) noexcept {
  const AuthSys* const caller = request->request.auth_sys();
  if (caller == nullptr) return false;
  *auth = {caller->machine_name.c_str(), caller->uid, caller->gid, caller->gids.data(),
           caller->gids.size()};
  return true;
}

void* rdmarpc_request_allocate(rdmarpc_request* request, size_t size) noexcept {
  return fence(nullptr, [&] { return request->request.allocate(size).data(); });
}

void rdmarpc_request_on_release(rdmarpc_request* request, void (*action)(void*),
                                void* context) noexcept {
  encode(request->request.results(),
         [&] { request->request.on_release([action, context] { action(context); }); });
}

bool rdmarpc_request_caller_is_gone(rdmarpc_request* request) noexcept {
  return request->request.caller_is_gone();
}

bool rdmarpc_request_on_caller_gone(rdmarpc_request* request, void (*action)(void*),
                                    void* context) noexcept {
  return request->request.on_caller_gone([action, context] { action(context); });
}

void rdmarpc_request_reply(rdmarpc_request* request) noexcept {
  fence(nullptr, [&] { take(request).request.reply(); });
}

void rdmarpc_request_reject(rdmarpc_request* request, rdmarpc_status status) noexcept {
  const Status why =
      status == RDMARPC_NOT_REJECTED ? Status::kSystemErr : static_cast<Status>(status);
  fence(nullptr,
        [&] { take(request).request.reject({.status = why, .auth = AuthStat::kTooWeak}); });
}
