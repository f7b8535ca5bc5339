// greeter_server URL
#include <unistd.h>

#include <iostream>

#include "greeter.rdmarpc.h"

namespace {

class Greeter : public greeter_1_server {
  void greet(const person& name, rdmarpc::Responder<greeting> responder) override {
    std::string text = std::string("Hello, ") + name;
    responder.reply({.text = text.data(), .visitor = ++visitors_});
  }
  unsigned visitors_ = 0;
};

}  // namespace

int main(int argc, char** argv) try {
  Greeter greeter;  // Before the server, so that it outlives it.
  rdmarpc::Server server;
  greeter.add_to(server);
  const std::string url = server.listen(argc > 1 ? argv[1] : "iwarp://127.0.0.1").value();
  std::cerr << "listening on " + url + "\n";
  pause();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
