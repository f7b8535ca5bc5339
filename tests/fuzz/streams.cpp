// Targets that take their bytes from a socket, in pieces.
#include <fmt/core.h>
#include <netinet/tcp.h>

#include "daemon/test_program/test_file.h"
#include "daemon/test_program/test_service.h"
#include "proto/ensure.h"
#include "rpc/channel/tcp/record_stream.h"
#include "rpc/runtime/runtime.h"
#include "tests/fuzz/targets.h"
#include "transport/iwarp/provider.h"

namespace rdmarpc::fuzz {
namespace {

using transport::Descriptor;
using Record = std::vector<std::byte>;

unsigned take_settings(Bytes& input) {
  return input.empty() ? 0 : std::to_integer<unsigned>(take_front(input, 1)[0]);
}

/// Sends `input` in pieces whose size comes from the settings, with a turn of the loop after each.
/// What comes back is shown to `inspect`.
void feed(const Descriptor& peer, Bytes input, unsigned settings, transport::Loop& loop,
          const std::function<void(Bytes)>& inspect = {}) {
  constexpr std::array<std::size_t, 4> kPieces{65536, 1, 7, 61};
  // Tiny pieces only at the start, where they cost little.
  for (int count = 0; !input.empty(); ++count) {
    const Bytes piece = take_front(input, kPieces.at(count < 256 ? settings % 4 : 0));
    if (send(peer.get(), piece.data(), piece.size(), MSG_NOSIGNAL | MSG_DONTWAIT) !=
        std::ssize(piece))
      break;
    loop.turn({});
  }
  static std::array<std::byte, 65536> answer;
  for (int turn = 0; turn < 4; ++turn) {
    loop.turn({});
    const ssize_t size = recv(peer.get(), answer.data(), answer.size(), MSG_DONTWAIT);
    if (size > 0 && inspect) inspect(Bytes(answer).first(size));
  }
}

/// It closes with a reset, which leaves no port in TIME_WAIT.
Descriptor connect_to(const transport::SocketAddress& address) {
  Descriptor peer(socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0));
  const linger at_once{1, 0};
  const int on = 1;
  setsockopt(peer.get(), SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
  setsockopt(peer.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  ensure(connect(peer.get(), address.get(), address.size()) == 0 || errno == EINPROGRESS);
  return peer;
}

transport::Context& own_context() {
  static transport::Context context;
  context.loop->claim();
  return context;
}

struct Records final : channel::RecordStream::Owner {
  void on_connected() override {}
  void on_record(transport::Buffer& /*storage*/, Bytes record) override {
    all.emplace_back(record.begin(), record.end());
  }
  void on_drained() override {}
  void on_end() override { ended = true; }
  void on_closed(const Error& /*why*/) override { ended = true; }
  std::vector<Record> all;
  bool ended = false;
};

/// RFC 5531, 11, in the plainest way.
std::vector<Record> split_records(Bytes input, std::size_t limit) {
  std::vector<Record> all;
  for (Record record; input.size() >= 4;) {
    const auto mark = load_be<std::uint32_t>(take_front(input, 4), 0);
    const std::size_t size = mark & INT32_MAX;
    if (size > input.size() || record.size() + size > limit) break;
    std::ranges::copy(take_front(input, size), std::back_inserter(record));
    if (mark > INT32_MAX) all.push_back(std::exchange(record, {}));
  }
  return all;
}

/// Offers the peer one region to write, one to read, and one Read to answer.
struct Exposer final : transport::QueuePair::Events {
  std::vector<std::byte> private_data(const transport::Capabilities& /*unused*/) override {
    return {};
  }
  void on_established(const transport::Link& link) override {
    std::vector<transport::WorkRequest> binds;
    for (const auto& [memory, access] : {std::pair(&writable, transport::Access::kRemoteWrite),
                                         std::pair(&readable, transport::Access::kRemoteRead)}) {
      binds.push_back({.opcode = transport::Opcode::kBind,
                       .remote = queue_pair->reserve_key(*memory, access).value()});
    }
    queue_pair->post(1, binds);
    const transport::WorkRequest read{.opcode = transport::Opcode::kRead, .local = sink};
    if (link.ord > 0) queue_pair->post(2, {&read, 1});
  }
  void on_receive(Bytes message, std::optional<std::uint32_t> /*invalidated*/) override {
    ensure(!closed && Record(message.begin(), message.end()).size() <= 1024 && ++received <= 3);
  }
  void on_complete(transport::WorkId /*id*/) override { ensure(!closed); }
  void on_closed(const Error& /*why*/) override { ensure(!std::exchange(closed, true)); }

  Record writable = Record(100);
  Record readable = Record(100);
  Record sink = Record(100);
  int received = 0;
  bool closed = false;
  std::unique_ptr<transport::QueuePair> queue_pair;
};

/// It lasts for all inputs, so it must come out of each as it went in.
struct LastingServer {
  LastingServer() : service(test_program::make_test_service(server)) {
    server.configure(test_program::test_procedure(TEST_WRITE), {.cache_replies = true});
    for (const char* scheme : {"iwarp", "tcp"}) {
      const transport::Url url =
          transport::parse_url(server.listen(fmt::format("{}://127.0.0.1:0", scheme)).value())
              .value();
      addresses.push_back(transport::resolve(url.host, url.port).value().front());
    }
  }
  ~LastingServer() { server.stop(); }

  std::shared_ptr<detail::Runtime> runtime = [] {
    auto made = std::make_shared<detail::Runtime>();
    made->loop().claim();
    return made;
  }();
  EventLoop loop{runtime};
  Server server{{.loop = &loop, .credits = 4, .max_call_bytes = 1 << 16, .memory_bytes = 1 << 18}};
  std::unique_ptr<rdmarpc_test_1_server> service;
  std::vector<transport::SocketAddress> addresses;
};

}  // namespace

void record_marking(Bytes input) {
  constexpr std::uint32_t kLimit = 3000;
  const unsigned settings = take_settings(input);
  input = take_front(input, 65536);
  transport::Context& context = own_context();
  std::array<int, 2> ends{};
  ensure(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data()) == 0);
  Records records;
  channel::RecordStream stream(context, {Descriptor(ends[0])}, kLimit, records);
  stream.start();
  feed(Descriptor(ends[1]), input, settings, *context.loop);
  for (int turn = 0; turn < 1000 && !records.ended; ++turn) context.loop->turn({});
  ensure(records.ended && records.all == split_records(input, kLimit));
}

void iwarp_stream(Bytes input) {
  const unsigned settings = take_settings(input);
  transport::Context& context = own_context();
  context.random.seed(1);  // So that the keys are the same for every input.
  static const std::unique_ptr<transport::Provider> kProvider = iwarp::make_provider(context);
  static Exposer* current = nullptr;
  static const auto kListener =
      kProvider
          ->listen(transport::resolve("127.0.0.1", 0).value().front(),
                   [](Result<transport::Incoming> incoming) {
                     current->queue_pair = incoming->accept(
                         *kProvider, {.send_slots = 8, .receives = 3, .ird = 2, .ord = 2});
                     current->queue_pair->start(*current);
                   })
          .value();
  Exposer exposer;
  current = &exposer;
  const Descriptor peer = connect_to(kListener->address());
  for (int turn = 0; turn < 1000 && !exposer.queue_pair; ++turn)
    context.loop->turn(std::chrono::milliseconds(10));
  feed(peer, input, settings, *context.loop);
  ensure(exposer.readable == Record(100));
  current = nullptr;
}

void server_connection(Bytes input) {
  static LastingServer lasting;
  const unsigned settings = take_settings(input);
  {
    const Descriptor peer = connect_to(lasting.addresses.at(settings / 4 % 2));
    feed(peer, input, settings, lasting.runtime->loop());
  }
  for (int turn = 0; turn < 1000 && lasting.server.statistics().connections > 0; ++turn) {
    lasting.loop.progress(std::chrono::milliseconds(10));
  }
  const ServerStatistics after = lasting.server.statistics();
  ensure(after.connections == 0 && after.memory_bytes == 0);
}

}  // namespace rdmarpc::fuzz
