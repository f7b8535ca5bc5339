// forwarding_server URL BACKEND_URL: a handler that calls another server, and blocks no thread.
#include <rdmarpc/task.h>
#include <unistd.h>

#include <iostream>

#include "greeter.rdmarpc.h"

namespace {

/// The responder lives in the coroutine, and keeps `name` valid.
rdmarpc::Task<> forward(rdmarpc::Client& backend, const char* name,
                        rdmarpc::Responder<greeting> responder) {
  auto call = greeter_1_client(backend).greet(name);
  // If our caller leaves, the backend's answer is of no use.
  const auto cancel = [&backend, id = call.id()] { backend.cancel(id); };
  if (!responder.request().on_caller_gone(cancel)) co_return;

  const auto reply = co_await std::move(call);
  if (reply) {
    responder.reply(reply->results());
  } else {
    std::cerr << reply.error().message + "\n";
    responder.reject(rdmarpc::Status::kSystemErr);
  }
}

class Forwarder : public greeter_1_server {
 public:
  explicit Forwarder(rdmarpc::Client& backend) : backend_(&backend) {}

 private:
  void greet(const person& name, rdmarpc::Responder<greeting> responder) override {
    forward(*backend_, name, std::move(responder)).start();
  }
  rdmarpc::Client* backend_;
};

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) throw std::runtime_error("usage: forwarding_server URL BACKEND_URL");
  auto backend = rdmarpc::Client::connect(argv[2]).value();
  Forwarder forwarder(backend);
  rdmarpc::Server server;
  forwarder.add_to(server);
  std::cerr << "listening on " + server.listen(argv[1]).value() + "\n";
  pause();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
