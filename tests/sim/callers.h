#pragma once

#include <rdmarpc/caller.h>

#include "tests/sim/ledger.h"

namespace rdmarpc::sim {

/// The handles that the servers of one simulation have kept to their callers.
class Callers {
 public:
  explicit Callers(Ledger& ledger) : ledger_(ledger) {}

  /// Null if the request's caller has gone.
  Client* keep(const Request& request) {
    const Result<Caller> caller = request.caller();
    ledger_.require(caller || request.caller_is_gone(), "a caller that is there has no handle");
    if (!caller) return nullptr;
    if (std::ranges::count(all_, *caller, &Kept::caller) > 0) return &caller->client();
    Kept& kept = all_.emplace_back(Kept{*caller});
    ledger_.require(caller->on_gone([&kept] { ++kept.farewells; }), "a new caller has gone");
    return &caller->client();
  }

  /// Those that have gone stay, since calls to them must fail cleanly.
  [[nodiscard]] std::size_t size() const { return all_.size(); }
  [[nodiscard]] const Caller& at(std::size_t index) const { return all_.at(index).caller; }

  /// For when every connection has closed.
  void close() {
    for (const Kept& kept : all_)
      ledger_.require(kept.caller.is_gone() && kept.farewells == 1, "a closing was not told once");
  }

 private:
  struct Kept {
    Caller caller;
    int farewells = 0;
  };

  Ledger& ledger_;
  std::deque<Kept> all_;
};

}  // namespace rdmarpc::sim
