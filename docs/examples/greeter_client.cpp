// greeter_client URL
#include <iostream>

#include "greeter.rdmarpc.h"

int main(int argc, char** argv) try {
  auto client = rdmarpc::Client::connect(argc > 1 ? argv[1] : "iwarp://127.0.0.1").value();
  greeter_1_client greeter(client);
  const auto reply = greeter.greet("world").wait().value();
  std::cout << reply.results().text << ", visitor " << reply.results().visitor << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
