#include <fmt/core.h>
#include <rdmarpc/client.h>

#include <condition_variable>

#include "rpc/client/client_threads.h"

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
  if (options.threads < 1 || options.threads > options.connections ||
      (options.threads > 1 && options.loop != nullptr)) {
    return Error{ErrorKind::kInvalid,
                 "a client takes from 1 thread to one for each connection, and only 1 with a loop"};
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
  if (const std::optional<transport::SocketAddress>& source = url->tuning.source) {
    std::erase_if(*addresses, [&](const auto& each) { return each.family() != source->family(); });
    if (addresses->empty()) {
      return Error{ErrorKind::kInvalid, "source and the host must both be IPv4, or both IPv6"};
    }
  }
  channel::Settings settings = channel::client_settings(
      *url, options.credits, options.max_reply_bytes, options.segment_bytes);
  settings.privileged_port = options.privileged_port;
  settings.queue_pair.lasting_keys = std::make_shared<transport::LastingKeys>();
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
  const Result<detail::Destination> destination = find_destination(url, options);
  if (!destination) return destination.error();
  auto threads = std::make_unique<detail::ClientThreads>(*destination, options);
  if (options.wait_for_connection && threads->in_callback()) return would_deadlock();
  Client client(std::move(threads));
  if (const Result<> opened = client.threads_->open(options.wait_for_connection); !opened) {
    return opened.error();
  }
  return client;
} catch (const std::logic_error& error) {
  return Error{ErrorKind::kInvalid, error.what()};
} catch (const std::system_error& error) {
  return Error{ErrorKind::kNoResources, error.what()};
}

Client::Client(std::unique_ptr<detail::ClientThreads> threads) : threads_(std::move(threads)) {}
Client::Client(Client&& other) noexcept = default;
Client::~Client() { close(); }

Client& Client::operator=(Client&& other) noexcept {
  const Client old(std::exchange(threads_, std::move(other.threads_)));
  return *this;
}

Call Client::prepare(const Procedure& procedure) {
  detail::ClientCore& core = threads_->for_new_call();
  return core.prepare(procedure, core.default_credentials());
}

Call Client::prepare(const Procedure& procedure, const AuthSys& credentials) {
  return threads_->for_new_call().prepare(procedure, &credentials);
}

void Client::call(Call request, Callback done) {
  detail::ClientCore& core = threads_->owner_of(request);
  core.submit(std::move(request), std::move(done));
}

Result<Reply> Client::call(Call request) {
  detail::ClientCore& core = threads_->owner_of(request);
  if (core.is_inherited()) return detail::inherited("client");
  if (threads_->in_callback()) return would_deadlock();
  transport::Loop& loop = core.runtime().loop();
  if (!loop.is_current()) {
    Rendezvous rendezvous;
    call(std::move(request), [&](Result<Reply> outcome) { rendezvous.set(std::move(outcome)); });
    return rendezvous.wait();
  }
  std::optional<Result<Reply>> result;
  call(std::move(request), [&](Result<Reply> outcome) { result = std::move(outcome); });
  while (!result) loop.turn(transport::kForever);
  return std::move(*result);
}

void Client::set_next_xid(std::uint32_t xid) { threads_->first().set_next_xid(xid); }
void Client::cancel(CallId id) { threads_->owner_of(id).cancel(id); }

void Client::close() {
  if (threads_) threads_->close();
}

void Client::on_warning(WarningHandler handler) { threads_->on_warning(std::move(handler)); }

Registration Client::register_memory(MutableBytes memory) {
  return threads_->first().runtime().register_memory(memory);
}

Registration Client::register_memory(MutableBytes memory, KeyLife keys) {
  if (keys == KeyLife::kCall || threads_->first().is_inherited()) return register_memory(memory);
  struct Lasting {
    Registration registration;
    transport::LastingKeys::Permit permit;
    Lasting(Client& client, MutableBytes bytes)
        : registration(client.register_memory(bytes)),
          permit(client.threads_->first().lasting_keys(), bytes) {}
  };
  return Registration(std::make_shared<Lasting>(*this, memory));
}

std::optional<ConnectionInfo> Client::info() const { return threads_->info(); }
ClientStatistics Client::statistics() const { return threads_->statistics(); }

}  // namespace rdmarpc
