// event_loop URL: a callback and a coroutine, driven by the application's own poll().
#include <poll.h>

#include <iostream>

#include "greeter.rdmarpc.h"

namespace {

/// The least that C++20 asks of a coroutine's type. Your framework's task works too.
struct Detached {
  struct promise_type {  // NOLINTBEGIN(*-to-static): the compiler calls these on an instance.
    Detached get_return_object() { return {}; }
    std::suspend_never initial_suspend() { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() { std::terminate(); }
  };  // NOLINTEND(*-to-static)
};

void print(const rdmarpc::TypedCall<greeting>::Outcome& outcome, int& pending) {
  std::cout << (outcome ? outcome->results().text : outcome.error().message) << '\n';
  --pending;
}

Detached greet_later(greeter_1_client greeter, std::string name, int& pending) {
  auto call = greeter.greet(name.data());  // Named: g++ 12 mishandles temporaries in co_await.
  print(co_await std::move(call), pending);
}

}  // namespace

int main(int argc, char** argv) try {
  int pending = 2;
  rdmarpc::EventLoop loop;
  auto client = rdmarpc::Client::connect(argc > 1 ? argv[1] : "", {.loop = &loop}).value();
  greeter_1_client greeter(client);
  std::string name = "callback";
  greeter.greet(name.data()).then([&](const auto& outcome) { print(outcome, pending); });
  greet_later(greeter, "coroutine", pending);

  while (pending > 0) {
    pollfd entry{.fd = loop.descriptor(), .events = POLLIN, .revents = 0};
    poll(&entry, 1, loop.next_timeout_ms());
    loop.progress();
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
