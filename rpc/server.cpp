#include <fmt/core.h>
#include <rdmarpc/server.h>

#include "rpc/server_core.h"

namespace rdmarpc {
namespace {

void add_handler(detail::ServerCore& core, std::uint32_t program, std::uint32_t version,
                 std::optional<std::uint32_t> number, Server::Handler handler, RunOn place) {
  if (core.runtime().run([&] {
        if (place == RunOn::kInOrder) core.keep_order();
        return core.dispatcher().add(program, version, number, std::move(handler), place);
      })) {
    return;
  }
  throw std::invalid_argument(
      fmt::format("{} of program {}, version {}, has a handler already",
                  number ? fmt::format("procedure {}", *number) : "the whole", program, version));
}

}  // namespace

Server::Server(const ServerOptions& options) {
  if (options.workers < 1 || options.credits < 1 || options.credits > proto::kMaxCredits ||
      options.max_call_bytes > channel::kMaxMessageBytes ||
      options.peer_timeout < std::chrono::milliseconds(1)) {
    throw std::invalid_argument(
        "a server takes at least 1 worker, 1 to 4,096 credits, calls up to 1 GiB and a peer "
        "timeout of at least 1 ms");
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

void Server::add(const Procedure& procedure, Handler handler, RunOn place) {
  add_handler(*core_, procedure.program, procedure.version, procedure.number, std::move(handler),
              place);
}

void Server::add_version(std::uint32_t program, std::uint32_t version, Handler handler,
                         RunOn place) {
  add_handler(*core_, program, version, std::nullopt, std::move(handler), place);
}

void Server::configure(const Procedure& procedure, ProcedureOptions options) {
  if (core_->runtime().run(
          [&] { return core_->dispatcher().configure(procedure, std::move(options)); }))
    return;
  throw std::invalid_argument(fmt::format("procedure {} of program {}, version {}, has no handler",
                                          procedure.number, procedure.program, procedure.version));
}

Result<std::string> Server::listen(std::string_view url, IfNoDevice missing) {
  const Result<proto::Url> parsed = proto::parse_url(url);
  if (!parsed) return parsed.error();
  if (parsed->tuning.ird || parsed->tuning.segment_bytes || parsed->tuning.mpa ||
      parsed->tuning.max_reply) {
    return Error{ErrorKind::kInvalid,
                 "ird, segment, mpa and max_reply are a client's settings; a listener has ord"};
  }
  const auto addresses = transport::resolve(parsed->host, parsed->port);
  if (!addresses) return addresses.error();
  return core_->runtime().run([&] { return core_->listen(*parsed, addresses->front(), missing); });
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
  // A worker may be waiting for the loop, which may be this thread's to drive.
  while (!runtime.in_callback() && !core_->dispatcher().wait_idle(std::chrono::milliseconds(1))) {
    if (runtime.loop().is_current()) runtime.loop().turn({});
  }
}

std::function<void(LogLevel, std::string_view)> Server::logger() const { return core_->logger(); }

Registration Server::register_memory(MutableBytes memory) {
  return core_->runtime().register_memory(memory);
}

ServerStatistics Server::statistics() const {
  return core_->runtime().run([&] { return core_->statistics(); });
}

}  // namespace rdmarpc
