#include <rdmarpc/client.h>

#include <condition_variable>

#include "rpc/client/client_threads.h"

namespace rdmarpc {
namespace {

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
  const Result<detail::Destination> destination = detail::find_destination(url, options);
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
// NOLINTNEXTLINE(*-exception-escape): its handlers stop with no grace, which does not throw.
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

Call Client::pause(std::chrono::nanoseconds time) {
  return threads_->for_new_call().prepare_pause(time);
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
Server& Client::handlers() { return threads_->handlers(); }

void Client::on_connection_lost(UniqueFunction<void()> handler) {
  threads_->on_connection_lost(std::move(handler));
}

Registration Client::register_memory(MutableBytes memory) {
  return threads_->first().runtime().register_memory(memory);
}

Registration Client::register_memory(MutableBytes memory, KeyLife keys) {
  const detail::ClientCore& core = threads_->first();
  if (keys == KeyLife::kCall || core.is_inherited() || !core.lasting_keys())
    return register_memory(memory);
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
std::vector<AddressStatus> Client::addresses() const { return threads_->addresses(); }

Whereabouts Client::whereabouts() const {
  detail::ClientCore& first = threads_->first();
  if (first.is_inherited()) return Whereabouts::kInChild;
  if (threads_->in_callback()) return Whereabouts::kInCallback;
  return first.runtime().loop().is_current() ? Whereabouts::kOnLoop : Whereabouts::kElsewhere;
}

}  // namespace rdmarpc
