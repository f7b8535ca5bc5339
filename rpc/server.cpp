#include <fmt/core.h>
#include <rdmarpc/server.h>

#include "rpc/server_core.h"

namespace rdmarpc {

Server::Server(const ServerOptions& options) {
  if (options.credits < 1 || options.credits > proto::kMaxCredits ||
      options.max_call_bytes > channel::kMaxMessageBytes) {
    throw std::invalid_argument("a server takes 1 to 4,096 credits and calls up to 1 GiB");
  }
  core_ = std::make_shared<detail::ServerCore>(
      detail::Runtime::choose(options.loop, options.poll_time), options);
}

Server::Server(Server&& other) noexcept = default;
Server::~Server() { stop(); }

Server& Server::operator=(Server&& other) noexcept {
  if (this != &other) {
    stop();
    core_ = std::move(other.core_);
  }
  return *this;
}

void Server::add(const Procedure& procedure, Handler handler) {
  if (!core_->runtime().run(
          [&] { return core_->dispatcher().add(procedure, std::move(handler)); })) {
    throw std::invalid_argument(
        fmt::format("procedure {} of program {}, version {}, is added twice", procedure.number,
                    procedure.program, procedure.version));
  }
}

Result<std::string> Server::listen(std::string_view url) {
  const Result<proto::Url> parsed = proto::parse_url(url);
  if (!parsed) return parsed.error();
  if (parsed->tuning.ird || parsed->tuning.segment_bytes || parsed->tuning.mpa) {
    return Error{ErrorKind::kInvalid,
                 "ird, segment and mpa are a client's settings; a listener has ord"};
  }
  const auto addresses = transport::resolve(parsed->host, parsed->port);
  if (!addresses) return addresses.error();
  return core_->runtime().run([&] { return core_->listen(*parsed, addresses->front()); });
}

void Server::limit_credits(std::uint32_t credits) {
  core_->runtime().run([&] { core_->limit_credits(credits); });
}

void Server::stop(std::chrono::nanoseconds grace) {
  if (!core_) return;
  detail::Runtime& runtime = core_->runtime();
  if (grace.count() > 0 && !runtime.in_callback()) {
    runtime.await(runtime.run([&] { return core_->drain(grace); }));
  }
  runtime.run_between_callbacks([core = core_] { core->close(); });
}

Registration Server::register_memory(MutableBytes memory) {
  return core_->runtime().register_memory(memory);
}

ServerStatistics Server::statistics() const {
  return core_->runtime().run([&] { return core_->statistics(); });
}

}  // namespace rdmarpc
