// What was asked, run and answered in one simulation, kept apart from the engines that it judges.
#pragma once

#include <deque>
#include <map>

#include <rdmarpc/client.h>
#include <rdmarpc/request.h>

#include "tests/sim/network.h"

namespace rdmarpc::sim {

/// How often each kind of thing has happened.
using Tally = std::map<std::string, std::uint64_t, std::less<>>;

struct CallShape {
  Procedure procedure{};
  std::size_t argument_bytes = 0;
  std::size_t result_bytes = 0;
  bool bulk_argument = true;
  bool bulk_result = true;
  bool scattered = false;
  bool resendable = false;
  bool cached = false;
  bool is_reverse = false;
  bool keeps_address = false;  ///< If it is resendable.
  std::optional<std::size_t> via{};
  Duration timeout = std::chrono::seconds(30);
};

class Ledger {
 public:
  Ledger(Network& network, Tally& tally) : network_(network), tally_(tally) {}

  /// Returns the call's number. `then` runs when it has completed.
  std::size_t start(Client& client, const CallShape& shape, transport::Job then = {});
  void cancel(std::size_t number);
  /// The handler's part, without the reply. `life` counts that server's restarts.
  void serve(Request& request, std::size_t server, int life);

  [[nodiscard]] std::size_t size() const { return entries_.size(); }
  [[nodiscard]] std::size_t pending() const { return pending_; }
  [[nodiscard]] std::size_t failures() const { return failures_; }
  [[nodiscard]] bool has_abandoned() const { return has_abandoned_; }
  /// The same for two runs only if their calls ended alike, and in one order.
  [[nodiscard]] std::size_t digest() const { return digest_; }

  void require(bool holds, std::string_view what);
  /// For when nothing more can happen.
  void close();

  /// Whether the reply cache has room for every call.
  bool cache_holds_all = true;
  std::size_t servers = 1;
  std::vector<std::string> violations;

 private:
  using Memory = std::vector<std::byte>;
  struct Entry {
    CallShape shape;
    Client* client = nullptr;
    CallId id{};
    Memory argument{};
    Memory result{};
    int completions = 0;
    int runs = 0;
    std::map<std::size_t, int> last_lives{};  ///< Of the servers that have run it.
    bool cancelled = false;
    bool said_not_run = false;
  };

  void complete(std::size_t number, const Result<Reply>& outcome);
  void check_failure(Entry& entry, const Error& error);

  Network& network_;
  Tally& tally_;
  std::deque<Entry> entries_;
  std::size_t pending_ = 0;
  std::size_t failures_ = 0;
  std::size_t digest_ = 0;
  bool has_abandoned_ = false;
};

}  // namespace rdmarpc::sim
