// The C API's calls from a server to its client.
#include "rpc/c_api/handles.h"

using namespace rdmarpc;
using namespace rdmarpc::c_api;

struct rdmarpc_caller {
  Caller caller;
};

bool rdmarpc_client_add(rdmarpc_client* client, uint32_t program, uint32_t version,
                        uint32_t procedure, rdmarpc_handler* handler, void* context,
                        rdmarpc_run_on place, rdmarpc_error* error) noexcept {
  return fence(error, [&] {
    client->client.handlers().add({program, version, procedure}, from_c(handler, context),
                                  static_cast<RunOn>(place));
    return true;
  });
}

bool rdmarpc_client_on_connection_lost(rdmarpc_client* client, void (*action)(void*), void* context,
                                       rdmarpc_error* error) noexcept {
  return fence(error, [&] {
    client->client.on_connection_lost([action, context] { action(context); });
    return true;
  });
}

rdmarpc_caller* rdmarpc_request_caller(rdmarpc_request* request, rdmarpc_error* error) noexcept {
  return fence(error,
               [&] { return make_handle<rdmarpc_caller>(request->request.caller().value()); });
}

void rdmarpc_caller_destroy(rdmarpc_caller* caller) noexcept { delete caller; }

rdmarpc_call* rdmarpc_caller_call_create(rdmarpc_caller* caller, uint32_t program, uint32_t version,
                                         uint32_t procedure) noexcept {
  Client& client = caller->caller.client();
  return fence(nullptr, [&] {
    return embed<rdmarpc_call>(client.prepare({program, version, procedure}), &client);
  });
}

uint64_t rdmarpc_caller_connection_id(const rdmarpc_caller* caller) noexcept {
  return caller->caller.connection_id();
}

bool rdmarpc_caller_is_gone(const rdmarpc_caller* caller) noexcept {
  return caller->caller.is_gone();
}

bool rdmarpc_caller_on_gone(rdmarpc_caller* caller, void (*action)(void*), void* context) noexcept {
  return fence(nullptr,
               [&] { return caller->caller.on_gone([action, context] { action(context); }); });
}
