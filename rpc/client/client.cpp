#include <fmt/core.h>
#include <rdmarpc/client.h>

#include <condition_variable>

#include "rpc/client/client_core.h"

namespace rdmarpc {
namespace {

constexpr std::uint32_t kMaxConnections = 64;

Result<detail::Destination> find_destination(std::string_view text, const ClientOptions& options) {
  if (options.connections < 1 || options.connections > kMaxConnections || options.credits < 1 ||
      options.credits > transport::kMaxCredits ||
      options.max_reply_bytes > channel::kMaxMessageBytes) {
    return Error{ErrorKind::kInvalid,
                 "a client takes 1 to 64 connections, 1 to 4,096 credits and replies up to 1 GiB"};
  }
  const Result<transport::Url> url = transport::parse_url(text);
  if (!url) return url.error();
  if (url->tuning.ord || url->tuning.throttle) {
    return Error{ErrorKind::kInvalid,
                 "ord and throttle are a listener's settings; a client has ird"};
  }
  Result<std::vector<transport::SocketAddress>> addresses =
      transport::resolve(url->host, url->port);
  if (!addresses) return addresses.error();
  channel::Settings settings = channel::client_settings(
      *url, options.credits, options.max_reply_bytes, options.segment_bytes);
  settings.privileged_port = options.privileged_port;
  return detail::Destination{.name = std::string(text.substr(0, text.find('?'))),
                             .addresses = *std::move(addresses),
                             .settings = settings,
                             .connect_timeout = options.connect_timeout,
                             .provider = nullptr};
}

Error would_deadlock() {
  return {ErrorKind::kInvalid, "a callback or handler cannot wait for its own loop"};
}

/// Hands an outcome to the thread that waits for it.
class Rendezvous {
 public:
  void set(Result<Reply> outcome) {
    const std::scoped_lock lock(mutex_);
    outcome_ = std::move(outcome);
    ready_.notify_one();  // Under the lock, since the waiter destroys this.
  }
  Result<Reply> wait() {
    std::unique_lock lock(mutex_);
    while (!outcome_) ready_.wait(lock);
    return std::move(*outcome_);
  }

 private:
  std::mutex mutex_;
  std::condition_variable ready_;
  std::optional<Result<Reply>> outcome_;
};

}  // namespace

Result<Client> Client::connect(std::string_view url, const ClientOptions& options) try {
  Result<detail::Destination> destination = find_destination(url, options);
  if (!destination) return destination.error();
  const auto runtime = detail::Runtime::choose(options.loop, options.poll_time);
  if (options.wait_for_connection && runtime->in_callback()) return would_deadlock();
  Client client(std::make_shared<detail::ClientCore>(runtime, *std::move(destination), options));
  std::future<Result<>> opened = runtime->run([&] { return client.core_->open(); });
  if (options.wait_for_connection) {
    if (const Result<> outcome = runtime->await(std::move(opened)); !outcome)
      return outcome.error();
  }
  return client;
} catch (const std::logic_error& error) {
  return Error{ErrorKind::kInvalid, error.what()};
} catch (const std::system_error& error) {
  return Error{ErrorKind::kNoResources, error.what()};
}

Client::Client(std::shared_ptr<detail::ClientCore> core) : core_(std::move(core)) {}
Client::Client(Client&& other) noexcept = default;
Client::~Client() { close(); }

Client& Client::operator=(Client&& other) noexcept {
  const Client old(std::exchange(core_, std::move(other.core_)));
  return *this;
}

Call Client::prepare(const Procedure& procedure) {
  return core_->prepare(procedure, core_->default_credentials());
}

Call Client::prepare(const Procedure& procedure, const AuthSys& credentials) {
  return core_->prepare(procedure, &credentials);
}

void Client::call(Call request, Callback done) {
  core_->submit(std::move(request), std::move(done));
}

Result<Reply> Client::call(Call request) {
  if (core_->is_inherited()) return detail::inherited("client");
  transport::Loop& loop = core_->runtime().loop();
  if (!loop.is_current()) {
    Rendezvous rendezvous;
    call(std::move(request), [&](Result<Reply> outcome) { rendezvous.set(std::move(outcome)); });
    return rendezvous.wait();
  }
  if (loop.in_turn()) return would_deadlock();
  std::optional<Result<Reply>> result;
  call(std::move(request), [&](Result<Reply> outcome) { result = std::move(outcome); });
  while (!result) loop.turn(transport::kForever);
  return std::move(*result);
}

void Client::set_next_xid(std::uint32_t xid) { core_->set_next_xid(xid); }
void Client::cancel(CallId id) { core_->cancel(id); }

void Client::close() {
  if (!core_) return;
  if (core_->is_inherited()) return transport::leave_to_parent(core_);
  core_->runtime().run_between_callbacks([core = core_] { core->close(); });
}

void Client::on_warning(WarningHandler handler) {
  if (!core_->is_inherited()) core_->runtime().run([&] { core_->on_warning(std::move(handler)); });
}

Registration Client::register_memory(MutableBytes memory) {
  return core_->runtime().register_memory(memory);
}

std::optional<ConnectionInfo> Client::info() const {
  if (core_->is_inherited()) return std::nullopt;
  return core_->runtime().run([&] { return core_->info(); });
}

ClientStatistics Client::statistics() const {
  if (core_->is_inherited()) return {};
  return core_->runtime().run([&] { return core_->statistics(); });
}

}  // namespace rdmarpc
