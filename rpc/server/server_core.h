#pragma once

#include "rpc/server/balancer.h"
#include "rpc/server/listeners.h"

namespace rdmarpc::detail {

/// A server's loops, and what they share: listeners, the limits on connections, and the log. The
/// first loop has those. For any thread.
class ServerCore : public std::enable_shared_from_this<ServerCore> {
 public:
  using Runtimes = std::vector<std::shared_ptr<Runtime>>;

  explicit ServerCore(const ServerOptions& options) : ServerCore(options, make_runtimes(options)) {}
  /// On threads that are there already, one for each of `options.threads`.
  ServerCore(const ServerOptions& options, const Runtimes& runtimes);

  /// Makes the handle of a core.
  static Server as_server(std::shared_ptr<ServerCore> core) { return {std::move(core), nullptr}; }
  [[nodiscard]] const std::shared_ptr<ServerLoop>& loop(std::size_t index) const {
    return loops_[index];
  }
  [[nodiscard]] std::size_t threads() const { return loops_.size(); }
  /// Runs `function` for each loop in turn, on its thread.
  template <typename Function>
  void on_each_loop(Function function) {
    check_caller();
    for (const auto& loop : loops_) loop->runtime().run([&] { function(*loop); });
  }

  Result<std::string> listen(const transport::Url& url, const transport::SocketAddress& address,
                             IfNoDevice missing);
  void update(ServerOptions options);
  void stop(transport::Duration grace);
  [[nodiscard]] Log logger() const;
  [[nodiscard]] Registration register_memory(MutableBytes memory) const {
    return home().register_memory(memory);
  }
  [[nodiscard]] ServerStatistics statistics();
  [[nodiscard]] std::vector<ListenerStatus> listeners();

 private:
  [[nodiscard]] Runtime& home() const { return *home_; }
  [[nodiscard]] bool is_inherited() const { return home().loop().is_inherited(); }
  [[nodiscard]] bool in_callback() const;
  /// Two loops that waited for each other would never go on.
  void check_caller() const;
  static Runtimes make_runtimes(const ServerOptions& options);
  [[nodiscard]] std::vector<std::shared_ptr<ServerLoop>> make_loops(const Runtimes& runtimes) const;
  void on_arrival(Arrival arrival);
  std::size_t choose_loop(const ConnectionCount::Host& host, const ConnectionCount::Counts& counts);

  ServerOptions options_;
  std::shared_ptr<Runtime> home_;
  std::shared_ptr<LimitedLog> log_;
  std::vector<std::shared_ptr<ServerLoop>> loops_;
  Listeners listeners_;
  std::shared_ptr<ConnectionCount> count_ = std::make_shared<ConnectionCount>(threads());
  Balancer balancer_;
  std::uint64_t accepted_ = 0;
  std::uint64_t refused_ = 0;
};

}  // namespace rdmarpc::detail
