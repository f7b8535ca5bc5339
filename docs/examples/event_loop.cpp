// event_loop URL: a callback and a coroutine, driven by the application's own poll().
#include <poll.h>
#include <rdmarpc/task.h>

#include <iostream>

#include "greeter.rdmarpc.h"

namespace {

void print(const rdmarpc::TypedCall<greeting>::Outcome& outcome, int& pending) {
  std::cout << (outcome ? outcome->results().text : outcome.error().message) << '\n';
  --pending;
}

rdmarpc::Task<> greet_later(greeter_1_client greeter, std::string name, int& pending) {
  auto call = greeter.greet(name.c_str());  // Named: g++ 12 mishandles temporaries in co_await.
  print(co_await std::move(call), pending);
}

}  // namespace

int main(int argc, char** argv) try {
  int pending = 2;
  rdmarpc::EventLoop loop;
  auto client = rdmarpc::Client::connect(argc > 1 ? argv[1] : "", {.loop = &loop}).value();
  greeter_1_client greeter(client);
  greeter.greet("callback").then([&](const auto& outcome) { print(outcome, pending); });
  greet_later(greeter, "coroutine", pending).start();

  while (pending > 0) {
    pollfd entry{.fd = loop.descriptor(), .events = POLLIN, .revents = 0};
    poll(&entry, 1, loop.next_timeout_ms());
    loop.progress();
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
