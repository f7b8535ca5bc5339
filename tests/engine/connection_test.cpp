// One RDMA connection that carries calls both ways (RFC 8167).
#include "rpc/channel/rdma/connection.h"

#include "tests/support/endpoint.h"
#include "tests/support/wire.h"

namespace rdmarpc::test {
namespace {

using channel::ChainTag;
using channel::RdmaConnection;

struct RecordingParty final : RdmaConnection::Party {
  void on_established(const ConnectionInfo& /*info*/, const transport::Link& /*link*/,
                      std::uint32_t share) override {
    receives = share;
  }
  void on_message(const RdmaConnection::Message& message) override {
    messages.emplace_back(message.whole);
  }
  void on_complete(ChainTag tag) override { completed.push_back(tag.kind); }
  void on_closed(const Error& /*why*/) override { is_closed = true; }

  std::uint32_t receives = 0;
  std::vector<Data> messages;
  std::vector<ChainTag::Kind> completed;
  bool is_closed = false;
};

TEST_CASE("A requester and a responder share one connection, at either end") {
  using End = RdmaConnection::End;
  const End end = GENERATE(End::kClient, End::kServer);
  World world(GENERATE("sim", "iwarp"));
  Endpoint peer(world);
  const transport::Url url = must(transport::parse_url(peer.listen()));
  const channel::Settings settings = channel::client_settings(url, 8, 1 << 20, 0);
  const auto provider = world.make_provider();
  RecordingParty requester;
  RecordingParty responder;
  RecordingParty& forward = end == End::kClient ? requester : responder;
  RecordingParty& reverse = end == End::kClient ? responder : requester;
  const Data call = encode({.xid = 7}) + rpc_call(7, procedure(1));
  const Data reply = encode({.xid = 7}) + rpc_reply(7);  // Each direction has its own XIDs.
  const Data error = words({8, 1, 1, 4, 2});
  const transport::SocketAddress address = must(transport::resolve(url.host, url.port)).front();
  RdmaConnection connection(world.context(), provider->connect(address, settings.queue_pair),
                            settings, end, forward);
  connection.attach_reverse(reverse, 2);
  connection.start();
  world.run_until([&] { return forward.receives > 0 && peer.link; });
  CHECK((reverse.receives == 2 && forward.receives == settings.queue_pair.receives - 2));

  for (const auto& [message, kind] :
       {std::pair(&call, ChainTag::Kind::kCall), std::pair(&reply, ChainTag::Kind::kReply)}) {
    const transport::WorkRequest send{.opcode = transport::Opcode::kSend, .local = *message};
    connection.submit({&send, 1}, {kind});
    CHECK(peer.receive().message == *message);
  }
  for (const Data& message : {reply, call, error}) peer.send(message);
  world.settle();
  CHECK(requester.messages == std::vector<Data>{reply, error});
  CHECK(responder.messages == std::vector<Data>{call});
  CHECK(requester.completed == std::vector{ChainTag::Kind::kCall});
  CHECK(responder.completed == std::vector{ChainTag::Kind::kReply});

  peer.queue_pair.reset();
  world.run_until([&] { return forward.is_closed; });
  CHECK(reverse.is_closed);
}

}  // namespace
}  // namespace rdmarpc::test
