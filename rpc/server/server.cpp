#include <fmt/core.h>
#include <rdmarpc/server.h>

#include "rpc/server/server_core.h"

namespace rdmarpc {
namespace {

using detail::ServerLoop;

ServerOptions checked(const ServerOptions& options) {
  const auto require = [](bool holds, std::string_view what) {
    if (!holds) throw std::invalid_argument(fmt::format("a server takes {}", what));
  };
  require(options.threads >= 1 && options.threads <= 256, "1 to 256 threads");
  require(options.workers >= 1, "at least 1 worker");
  require(options.credits >= 1 && options.credits <= transport::kMaxCredits, "1 to 4,096 credits");
  require(options.reverse_credits <= transport::kMaxCredits, "up to 4,096 reverse credits");
  require(options.read_depth <= transport::kMaxReadDepth, "a Read depth of up to 254");
  require(transport::is_inline_size(options.inline_bytes), "an inline size of 1 to 256 whole KiB");
  require(options.max_call_bytes <= channel::kMaxMessageBytes, "calls of up to 1 GiB");
  require(options.peer_timeout >= std::chrono::milliseconds(1), "a peer timeout of at least 1 ms");
  return options;
}

void add_handler(detail::ServerCore& core, std::uint32_t program, std::uint32_t version,
                 std::optional<std::uint32_t> number, Server::Handler handler, RunOn place) {
  if (place == RunOn::kInOrder && core.threads() > 1) {
    throw std::invalid_argument("RunOn::kInOrder needs a server of 1 thread");
  }
  const auto shared = std::make_shared<Server::Handler>(std::move(handler));
  core.on_each_loop([&](ServerLoop& loop) {
    if (loop.dispatcher().add(program, version, number, shared, place)) return;
    throw std::invalid_argument(
        fmt::format("{} of program {}, version {}, has a handler already",
                    number ? fmt::format("procedure {}", *number) : "the whole", program, version));
  });
}

}  // namespace

Server::Server(const ServerOptions& options)
    : core_(std::make_shared<detail::ServerCore>(checked(options))) {}
Server::Server(Server&& other) noexcept = default;

// NOLINTBEGIN(*-exception-escape): a server that cannot stop would outlive what its handlers use.
Server::~Server() { stop(); }

Server& Server::operator=(Server&& other) noexcept {
  if (this != &other) {
    stop();
    core_ = std::move(other.core_);
  }
  return *this;
}
// NOLINTEND(*-exception-escape)

void Server::add(const Procedure& procedure, Handler handler, RunOn place) {
  add_handler(*core_, procedure.program, procedure.version, procedure.number, std::move(handler),
              place);
}

void Server::add_version(std::uint32_t program, std::uint32_t version, Handler handler,
                         RunOn place) {
  add_handler(*core_, program, version, std::nullopt, std::move(handler), place);
}

void Server::configure(const Procedure& procedure, ProcedureOptions options) {
  const auto shared = std::make_shared<ProcedureOptions>(std::move(options));
  core_->on_each_loop([&](ServerLoop& loop) {
    if (loop.dispatcher().configure(procedure, shared)) return;
    throw std::invalid_argument(
        fmt::format("procedure {} of program {}, version {}, has no handler", procedure.number,
                    procedure.program, procedure.version));
  });
}

Result<std::string> Server::listen(std::string_view url, IfNoDevice missing) {
  const Result<transport::Url> parsed = transport::parse_listener_url(url);
  if (!parsed) return parsed.error();
  const auto addresses = transport::resolve(parsed->host, parsed->port);
  if (!addresses) return addresses.error();
  return core_->listen(*parsed, addresses->front(), missing);
}

void Server::update(const ServerOptions& options) { core_->update(checked(options)); }

void Server::limit_credits(std::uint32_t credits) {
  core_->on_each_loop([&](ServerLoop& loop) { loop.limit_credits(credits); });
}

void Server::stop(std::chrono::nanoseconds grace) {
  if (core_) core_->stop(grace);
}

std::function<void(LogLevel, std::string_view)> Server::logger() const { return core_->logger(); }
Registration Server::register_memory(MutableBytes memory) { return core_->register_memory(memory); }
ServerStatistics Server::statistics() const { return core_->statistics(); }
std::vector<ListenerStatus> Server::listeners() const { return core_->listeners(); }

std::vector<ProcedureStatistics> Server::procedures() const {
  std::vector<ProcedureStatistics> all;
  core_->on_each_loop([&](ServerLoop& loop) {
    for (const ProcedureStatistics& part : loop.dispatcher().statistics()) {
      const auto sum = std::ranges::find(all, part.procedure, &ProcedureStatistics::procedure);
      if (sum == all.end()) {
        all.push_back(part);
        continue;
      }
      sum->calls += part.calls;
      sum->errors += part.errors;
      sum->time += part.time;
      std::ranges::transform(sum->latencies, part.latencies, sum->latencies.begin(), std::plus());
    }
  });
  return all;
}

std::vector<ConnectionStatus> Server::connections() const {
  std::vector<ConnectionStatus> all;
  core_->on_each_loop([&](const ServerLoop& loop) { loop.add_to(all); });
  std::ranges::sort(all, {}, &ConnectionStatus::id);
  return all;
}

std::vector<OrphanStatus> Server::orphans() const {
  std::vector<OrphanStatus> all;
  core_->on_each_loop([&](const ServerLoop& loop) { loop.add_to(all); });
  return all;
}

bool Server::drop(std::uint64_t connection_id) {
  bool found = false;
  core_->on_each_loop([&](ServerLoop& loop) { found = found || loop.drop(connection_id); });
  return found;
}

}  // namespace rdmarpc
