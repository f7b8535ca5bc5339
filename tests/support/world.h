#pragma once

#include <functional>

#include <test_program.rdmarpc.h>

#include "tests/sim/network.h"
#include "tests/support/data.h"

namespace rdmarpc::test {

using namespace std::chrono_literals;

/// "sim" and "iwarp"; or only "rdma" when RDMARPC_TEST_RDMA_HOST names a device's address.
std::vector<std::string> providers();
/// Those, and "tcp".
std::vector<std::string> transports();

/// One thread's loop, on which both ends of a test run: in virtual time for "sim".
class World {
 public:
  explicit World(std::string kind = "sim", const sim::Options& options = {});

  [[nodiscard]] const std::string& kind() const { return kind_; }
  EventLoop& loop() { return loop_; }
  transport::Context& context();
  sim::Network& network() { return *network_; }
  [[nodiscard]] transport::TimePoint now() const;
  std::unique_ptr<transport::Provider> make_provider();
  /// With port 0.
  [[nodiscard]] transport::SocketAddress any_address() const;
  [[nodiscard]] std::string url(const transport::SocketAddress& address) const;

  /// Fails the test if `done` stays false for a minute.
  void run_until(const std::function<bool()>& done);
  void run_for(transport::Duration time);
  /// Long enough for whatever can happen without a timer.
  void settle() { run_for(kind_ == "rdma" ? 500ms : 50ms); }

 private:
  std::string kind_;
  std::shared_ptr<detail::Runtime> runtime_;
  EventLoop loop_;
  std::unique_ptr<sim::Network> network_;
};

/// The program of the handlers that tests add.
constexpr Procedure procedure(std::uint32_t number) { return {0x2000'0001, 1, number}; }

struct RigOptions {
  std::string kind = "sim";
  std::string query{};
  ServerOptions server{};
  sim::Options sim{};
};

/// A server that has the daemon's test program.
class Rig : public World {
 public:
  explicit Rig(RigOptions options = {});
  Rig(const Rig&) = delete;
  Rig& operator=(const Rig&) = delete;
  ~Rig() { server.stop(); }

  Client connect(const std::string& query = "", ClientOptions options = {});
  /// Makes the requests for procedure(number) wait in `held`.
  void hold(std::uint32_t number);
  /// Answers them, with no results.
  void release();

  std::vector<std::string> log;
  Server server;
  std::string address;  ///< A URL.
  std::vector<Request> held;

 private:
  std::unique_ptr<rdmarpc_test_1_server> test_service_;
};

/// Collects outcomes in the order of their completion.
struct Outcomes {
  Client::Callback collector();
  [[nodiscard]] std::size_t successes() const;
  std::vector<Result<Reply>> all;
};

Call echo_call(Client& client, Bytes data, MutableBytes sink, std::uint64_t tag = 7);
/// Echoes `size` bytes between guard bytes, and checks everything.
void check_echo(Client& client, std::size_t size);
Result<Reply> null_call(Client& client);
Status status_of(const Result<Reply>& outcome);

}  // namespace rdmarpc::test
