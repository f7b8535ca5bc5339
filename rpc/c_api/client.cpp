// The C API's clients, calls and replies.
#include <bit>

#include "rpc/c_api/handles.h"

using namespace rdmarpc;
using namespace rdmarpc::c_api;

struct rdmarpc_reply {
  Reply reply;
  Decoder results;
};

namespace {

rdmarpc_reply* to_handle(Result<Reply> outcome, rdmarpc_error* error) {
  if (!outcome) {
    describe(outcome.error(), error);
    return nullptr;
  }
  rdmarpc_reply* const reply = fence(error, [&] {
    const Decoder results = outcome->results();
    return embed<rdmarpc_reply>(*std::move(outcome), results);
  });
  if (reply == nullptr && error != nullptr) error->may_have_run = true;
  return reply;
}

}  // namespace

rdmarpc_client* rdmarpc_client_connect(const char* url, const rdmarpc_client_options* options,
                                       rdmarpc_error* error) noexcept {
  return rdmarpc_client_connect_both_ways(url, options, 0, error);
}

rdmarpc_client* rdmarpc_client_connect_both_ways(const char* url,
                                                 const rdmarpc_client_options* options,
                                                 uint32_t reverse_credits,
                                                 rdmarpc_error* error) noexcept {
  return fence(error, [&]() -> rdmarpc_client* {
    ClientOptions converted = convert(read_options(options));
    converted.reverse_credits = reverse_credits;
    Result<Client> client = Client::connect(url != nullptr ? url : "", converted);
    if (client) return make_handle<rdmarpc_client>(*std::move(client));
    describe(client.error(), error);
    return nullptr;
  });
}

void rdmarpc_client_destroy(rdmarpc_client* client) noexcept { delete client; }

void rdmarpc_client_cancel(rdmarpc_client* client, rdmarpc_call_id id) noexcept {
  fence(nullptr, [&] { client->client.cancel(std::bit_cast<CallId>(id)); });
}

rdmarpc_registration* rdmarpc_client_register(rdmarpc_client* client, void* memory,
                                              size_t size) noexcept {
  return fence(nullptr, [&] {
    return make_handle<rdmarpc_registration>(
        client->client.register_memory({static_cast<std::byte*>(memory), size}));
  });
}

rdmarpc_registration* rdmarpc_client_register_lasting(rdmarpc_client* client, void* memory,
                                                      size_t size) noexcept {
  return fence(nullptr, [&] {
    return make_handle<rdmarpc_registration>(client->client.register_memory(
        {static_cast<std::byte*>(memory), size}, KeyLife::kConnection));
  });
}

rdmarpc_call* rdmarpc_call_create(rdmarpc_client* client, uint32_t program, uint32_t version,
                                  uint32_t procedure) noexcept {
  return fence(nullptr, [&] {
    return embed<rdmarpc_call>(client->client.prepare({program, version, procedure}),
                               &client->client);
  });
}

rdmarpc_encoder* rdmarpc_call_args(rdmarpc_call* call) noexcept { return to_c(call->call.args()); }

void rdmarpc_call_expect_bulk(rdmarpc_call* call, const iovec* pieces, size_t count) noexcept {
  encode(call->call.args(), [&] {
    with_pieces<MutableBytes>(pieces, count,
                              [&](auto spans) { call->call.expect_bulk_pieces(spans); });
  });
}

void rdmarpc_call_max_results(rdmarpc_call* call, size_t size) noexcept {
  call->call.max_results(size);
}

void rdmarpc_call_timeout(rdmarpc_call* call, uint32_t milliseconds) noexcept {
  call->call.timeout(std::chrono::milliseconds(milliseconds));
}

void rdmarpc_call_resendable(rdmarpc_call* call) noexcept { call->call.resendable(); }

void rdmarpc_call_resendable_to_same_address(rdmarpc_call* call) noexcept {
  call->call.resendable_to_same_address();
}

void rdmarpc_call_via(rdmarpc_call* call, size_t address) noexcept { call->call.via(address); }

rdmarpc_call_id rdmarpc_call_get_id(const rdmarpc_call* call) noexcept {
  return std::bit_cast<rdmarpc_call_id>(call->call.id());
}

rdmarpc_reply* rdmarpc_call_wait(rdmarpc_call* call, rdmarpc_error* error) noexcept {
  return fence(error, [&] {
    rdmarpc_call taken = take(call);
    return to_handle(taken.client->call(std::move(taken.call)), error);
  });
}

bool rdmarpc_call_start(rdmarpc_call* call, rdmarpc_callback* done, void* context,
                        rdmarpc_error* error) noexcept {
  return fence(error, [&] {
    rdmarpc_call taken = take(call);
    taken.client->call(std::move(taken.call), [done, context](Result<Reply> outcome) {
      rdmarpc_error failure;
      rdmarpc_reply* const reply = to_handle(std::move(outcome), &failure);
      done(context, reply, reply != nullptr ? nullptr : &failure);
    });
    return true;
  });
}

void rdmarpc_call_destroy(rdmarpc_call* call) noexcept {
  if (call != nullptr) take(call);
}

rdmarpc_decoder* rdmarpc_reply_results(rdmarpc_reply* reply) noexcept {
  return to_c(reply->results);
}
size_t rdmarpc_reply_address(const rdmarpc_reply* reply) noexcept { return reply->reply.address(); }
size_t rdmarpc_reply_get_bulk(rdmarpc_reply* reply) noexcept { return reply->results.bulk(); }

void rdmarpc_reply_decoding_error(const rdmarpc_reply* reply, rdmarpc_error* error) noexcept {
  fence(error, [&] { describe(reply->reply.decoding_error(), error); });
}

void rdmarpc_reply_destroy(rdmarpc_reply* reply) noexcept {
  if (reply != nullptr) take(reply);
}
