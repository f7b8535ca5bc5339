#pragma once

#include <rdmarpc/client.h>

#include "daemon/test_program/test_file.h"
#include "tests/bench/tool.h"

namespace rdmarpc::bench {

/// Keeps `depth` empty calls in flight on each client, and returns the calls a second. A reply's
/// stamp is its XID.
template <typename Clients>
double keep_calling(EventLoop& loop, Clients& clients, std::size_t depth, double seconds) {
  struct Caller {
    void call(Client& client) {
      ++in_flight;
      client.call(client.prepare(test_program::test_procedure(TEST_NULL)),
                  [this, &client](const Result<Reply>& outcome) {
                    --in_flight;
                    failed = failed || !outcome;
                    if (++calls % 64 == 0) ending = seconds_since(start) >= seconds;
                    if (!ending && !failed) call(client);
                  });
    }
    double seconds = 0;
    Clock::time_point start = Clock::now();
    std::uint64_t in_flight = 0;
    std::uint64_t calls = 0;
    bool ending = false;
    bool failed = false;
  } caller{seconds};
  for (Client& client : clients) {
    for (std::size_t i = 0; i < depth; ++i) caller.call(client);
  }
  while (caller.in_flight > 0) loop.progress(std::chrono::nanoseconds::max());
  require(!caller.failed, "a call failed");
  return static_cast<double>(caller.calls) / seconds_since(caller.start);
}

}  // namespace rdmarpc::bench
