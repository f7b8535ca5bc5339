// deferred_server URL: a deferred reply. Each caller waits until the next one comes.
#include <unistd.h>

#include <iostream>

#include "greeter.rdmarpc.h"

namespace {

/// It needs no lock, since its handler and its actions all run on the server's one loop.
class Matchmaker : public greeter_1_server {
  struct Waiter {
    const char* name;  // Arguments stay valid until the answer.
    rdmarpc::Responder<greeting> responder;
  };

  void greet(const person& name, rdmarpc::Responder<greeting> responder) override {
    if (waiter_) {
      const std::string text = std::string(waiter_->name) + " meets " + name;
      waiter_->responder.reply({.text = rdmarpc::AsString{text.c_str()}, .visitor = 1});
      responder.reply({.text = rdmarpc::AsString{text.c_str()}, .visitor = 2});
      waiter_.reset();
    } else if (responder.request().on_caller_gone([this] { waiter_.reset(); })) {
      waiter_ = {name, std::move(responder)};
    }
  }

  std::optional<Waiter> waiter_;
};

}  // namespace

int main(int argc, char** argv) try {
  Matchmaker matchmaker;
  rdmarpc::Server server;
  matchmaker.add_to(server);
  const std::string url = server.listen(argc > 1 ? argv[1] : "iwarp://127.0.0.1").value();
  std::cerr << "listening on " + url + "\n";
  pause();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
