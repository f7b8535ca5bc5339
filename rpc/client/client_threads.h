#pragma once

#include "rpc/client/client_core.h"
#include "rpc/client/reverse_service.h"

namespace rdmarpc::detail {

/// A client's threads, each of which has a ClientCore with some of the connections. A call belongs
/// to the core that prepared it. For any thread.
class ClientThreads {
 public:
  /// Throws std::logic_error and std::system_error.
  ClientThreads(const Destination& destination, const ClientOptions& options);
  /// For a core that its connection opens and closes.
  explicit ClientThreads(std::shared_ptr<ClientCore> core)
      : cores_{std::move(core)},
        first_(cores_.front().get()),
        is_single_(true),
        is_callers_(true) {}
  static Client for_caller(std::shared_ptr<ClientCore> core) {
    return Client(std::make_unique<ClientThreads>(std::move(core)));
  }

  ClientCore& first() { return *first_; }
  ClientCore& for_new_call() { return is_single_ ? *first_ : choose(); }
  ClientCore& owner_of(const Call& call) {
    return is_single_ ? *first_ : ClientCore::home_of(call);
  }
  ClientCore& owner_of(CallId id) {
    ClientCore* const home = is_single_ ? nullptr : ClientCore::home_of(id);
    return home != nullptr ? *home : *first_;
  }
  [[nodiscard]] bool in_callback() const;

  Result<> open(bool waits);
  void close();
  void on_warning(Client::WarningHandler handler);
  void on_connection_lost(UniqueFunction<void()> handler);
  /// Throws std::logic_error.
  Server& handlers();
  std::optional<ConnectionInfo> info();
  ClientStatistics statistics();
  std::vector<AddressStatus> addresses();

 private:
  ClientCore& choose();
  /// Runs `function` for each core in turn, on its thread.
  template <typename Function>
  void on_each(Function function);

  std::vector<std::shared_ptr<ClientCore>> cores_;
  ClientCore* first_ = nullptr;
  bool is_single_;
  bool is_callers_ = false;
  std::optional<Server> handlers_;
  std::atomic<std::size_t> next_ = 0;
};

}  // namespace rdmarpc::detail
