// peers exchange|stream|libtirpc poll|sleep SECONDS: what loopback TCP gives others.
#include <netinet/tcp.h>
#include <rpc/rpc.h>
#include <sys/prctl.h>

#include <csignal>
#include <functional>

#include "cli/latencies.h"
#include "daemon/test_program/test_file.h"
#include "proto/bytes.h"
#include "tests/bench/tool.h"
#include "transport/loop/descriptor.h"

namespace rdmarpc::bench {
namespace {

using transport::Descriptor;

/// An empty call and its reply, as iwarp:// frames them.
constexpr std::size_t kCallBytes = 92;
constexpr std::size_t kReplyBytes = 76;
/// This just fits two loopback segments, and was the fastest size.
constexpr std::size_t kPieceBytes = 126 * kKiB;
constexpr std::size_t kBuffers = 8;

struct End {
  Descriptor socket;
  int flags = 0;

  template <typename Span, typename Move>
  void all(Span bytes, std::size_t most, Move move) const {
    while (!bytes.empty()) {
      const ssize_t moved = move(socket.get(), bytes.data(), std::min(bytes.size(), most), flags);
      require(moved > 0 || (moved < 0 && errno == EAGAIN), "the connection ended");
      if (moved > 0) bytes = bytes.subspan(moved);
    }
  }
  void put(Bytes bytes) const { all(bytes, kPieceBytes, send); }
  void get(MutableBytes bytes) const { all(bytes, kMiB, recv); }
};

/// Runs `serve` in a child, which ends with this process. Returns the other end.
End connect_to_child(int flags, const std::function<void(const End&)>& serve) {
  sockaddr_in place{AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {}};
  auto* const address = reinterpret_cast<sockaddr*>(&place);
  socklen_t size = sizeof place;
  const Descriptor listener(socket(AF_INET, SOCK_STREAM, 0));
  End near{Descriptor(socket(AF_INET, SOCK_STREAM, 0)), flags};
  require(bind(listener.get(), address, size) == 0 && listen(listener.get(), 1) == 0 &&
              getsockname(listener.get(), address, &size) == 0 &&
              connect(near.socket.get(), address, size) == 0,
          "no connection");
  const End far{Descriptor(accept(listener.get(), nullptr, nullptr)), flags};
  const int on = 1;
  for (const int fd : {near.socket.get(), far.socket.get()})
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  if (fork() == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    pin(Core::kServer);
    serve(far);
    std::_Exit(0);
  }
  pin(Core::kClient);
  return near;
}

void time_round_trips(double seconds, const std::function<void(std::uint64_t)>& round_trip) {
  cli::Latencies latencies;
  for (int i = 0; i < 100; ++i) round_trip(i);
  const Clock::time_point start = Clock::now();
  for (Clock::time_point now = start; now - start < std::chrono::duration<double>(seconds);) {
    round_trip(latencies.count());
    const Clock::time_point before = std::exchange(now, Clock::now());
    latencies.add(now - before);
  }
  const double rate = static_cast<double>(latencies.count()) / seconds_since(start);
  fmt::print(R"({{"calls_per_s": {}, "latency_us": {{"p50": {}}}}})", rate,
             latencies.percentile_us(0.5));
}

void exchange(int flags, double seconds) {
  std::array<std::byte, kCallBytes> message{};
  const MutableBytes reply = MutableBytes(message).first(kReplyBytes);
  const End end = connect_to_child(flags, [&](const End& far) {
    while (true) {
      far.get(message);
      far.put(reply);
    }
  });
  time_round_trips(seconds, [&](std::uint64_t stamp) {
    store_be(message, 0, stamp);
    end.put(message);
    store_be(message, 0, ~stamp);
    end.get(reply);
    require(load_be<std::uint64_t>(reply, 0) == stamp, "a wrong stamp");
  });
}

/// As "rdmarpc bench" does: each transfer is another part of the test file.
void stream(int flags, double seconds) {
  const std::vector<std::byte> file = test_program::make_test_file(kBuffers * kMiB + TEST_SLACK);
  const auto part = [&](std::uint64_t count) {
    return Bytes(file).subspan(count % kBuffers * kMiB + count % 1021 * 64, kMiB);
  };
  const End end = connect_to_child(flags, [&](const End& far) {
    for (std::uint64_t count = 0;; ++count) far.put(part(count));
  });
  std::vector<std::byte> buffers(kBuffers * kMiB);
  std::uint64_t count = 0;
  const auto take = [&](bool check_all) {
    const MutableBytes buffer = MutableBytes(buffers).subspan(count % kBuffers * kMiB, kMiB);
    end.get(buffer);
    require(test_program::same_data(buffer, part(count++), check_all), "wrong data");
  };
  while (count < kBuffers) take(true);
  const Clock::time_point start = Clock::now();
  while (seconds_since(start) < seconds) take(false);
  const double rate = static_cast<double>((count - kBuffers) * kMiB) / seconds_since(start);
  for (std::size_t i = 0; i < kBuffers; ++i) take(true);
  fmt::print(R"({{"bytes_per_s": {}}})", rate);
}

// NOLINTNEXTLINE(cert-dcl50-cpp,*-variadic-functions): as xdrproc_t.
bool_t code_nothing(XDR* /*stream*/, ...) { return TRUE; }

void libtirpc(double seconds) {
  const End end = connect_to_child(0, [](const End& far) {
    const auto answer = [](svc_req* /*request*/, SVCXPRT* caller) {
      svc_sendreply(caller, code_nothing, nullptr);
    };
    svc_reg(svc_fd_create(far.socket.get(), 0, 0), RDMARPC_TEST, RDMARPC_TEST_V1, answer, nullptr);
    svc_run();
  });
  sockaddr_in place{};
  const netbuf address{sizeof place, sizeof place, &place};
  CLIENT* const client =
      clnt_vc_create(end.socket.get(), &address, RDMARPC_TEST, RDMARPC_TEST_V1, 0, 0);
  require(client != nullptr, "no client");
  time_round_trips(seconds, [&](std::uint64_t /*stamp*/) {
    require(clnt_call(client, TEST_NULL, code_nothing, nullptr, code_nothing, nullptr,
                      (timeval{30, 0})) == RPC_SUCCESS,
            "a call failed");
  });
}

void run_peer(const Arguments& args) {
  const int flags = args.at(1) == "poll" ? MSG_DONTWAIT : 0;
  const double seconds = std::stod(args.at(2));
  if (args[0] == "libtirpc") return libtirpc(seconds);
  (args[0] == "stream" ? stream : exchange)(flags, seconds);
}

}  // namespace
}  // namespace rdmarpc::bench

int main(int argc, char** argv) {
  return rdmarpc::bench::run_tool(argc, argv, rdmarpc::bench::run_peer);
}
