#pragma once

#include <array>

#include <rdmarpc/nfs_async.h>

#include "nfs/client/step.h"

namespace rdmarpc::nfs::detail {

/// Keeps `depth` steps running. `next` makes one, or gives an empty Step if there are no more.
/// `take` gets their values in order, and returns whether it wants further ones. Even after a
/// failure this ends only when every step has, since their memory is in the server's hands.
template <typename Next, typename Take>
Step<> pipeline(std::size_t depth, Next next, Take take) {
  using Part = decltype(next());
  std::array<Part, Limits::kMostDepth> running;
  std::size_t started = 0;
  bool goes_on = true;
  std::optional<Error> failure;
  const auto guarded = [&](const auto& action) {
    try {
      if (goes_on) action();
    } catch (...) {
      failure = current_error();
      goes_on = false;
    }
  };
  for (std::size_t ended = 0;; ++ended) {
    guarded([&] {
      while (started - ended < depth) {
        const Part& part = running.at(started % depth) = next();
        if (!part) return;
        part.start();
        ++started;
      }
    });
    if (ended == started) break;
    const Part oldest = std::move(running.at(ended % depth));
    auto outcome = co_await oldest.result();
    guarded([&] { goes_on = take(std::move(outcome).value()); });
  }
  if (failure) throw Exception(*failure);
}

}  // namespace rdmarpc::nfs::detail
