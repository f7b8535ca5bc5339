// A server's way back to a client: a Client whose one connection is the reverse direction.
#include <rdmarpc/caller.h>
#include <rdmarpc/request.h>

#include "rpc/channel/server_call.h"
#include "rpc/client/client_threads.h"
#include "rpc/server/connection_link.h"

namespace rdmarpc {
namespace detail {

class CallerState final : public ConnectionLink::Attachment {
 public:
  CallerState(const ConnectionLink::Open& connection, std::uint64_t id,
              const transport::Scheme& scheme)
      : id_(id),
        closed_{ErrorKind::kDisconnected,
                "the connection from " + connection.info.peer + " has closed"},
        core_(make_core(connection, scheme)),
        client_(ClientThreads::for_caller(core_)) {}

  /// For the loop's thread.
  void open() const {
    if (!is_gone()) std::ignore = core_->open();
  }

  void on_closed() override {
    std::unique_lock lock(mutex_);
    is_gone_ = true;
    std::vector<UniqueFunction<void()>> actions = std::move(actions_);
    lock.unlock();
    core_->close(std::move(closed_));
    for (UniqueFunction<void()>& action : actions) transport::had_memory(action);
  }

  Client& client() { return client_; }
  [[nodiscard]] std::uint64_t id() const { return id_; }
  [[nodiscard]] bool is_gone() const { return is_gone_; }
  bool on_gone(UniqueFunction<void()> action) {
    const std::scoped_lock lock(mutex_);
    if (!is_gone_) actions_.push_back(std::move(action));
    return !is_gone_;
  }

 private:
  static std::shared_ptr<ClientCore> make_core(const ConnectionLink::Open& connection,
                                               const transport::Scheme& scheme) {
    Destination destination;
    destination.name = "the client at " + connection.info.peer;
    destination.addresses.push_back({destination.name, {transport::SocketAddress()}});
    destination.settings.scheme = &scheme;
    destination.connect_timeout = ClientOptions().connect_timeout;
    destination.reverse = {connection.wire, connection.info};
    return std::make_shared<ClientCore>(connection.runtime->shared_from_this(),
                                        std::move(destination), ClientOptions(),
                                        std::make_shared<std::atomic<std::uint32_t>>(1));
  }

  std::uint64_t id_;
  Error closed_;  ///< Made early, since closing must work without memory.
  std::shared_ptr<ClientCore> core_;
  Client client_;
  std::mutex mutex_;
  std::atomic<bool> is_gone_ = false;
  std::vector<UniqueFunction<void()>> actions_;
};

}  // namespace detail

Result<Caller> Request::caller() const {
  using detail::CallerState;
  if (call_->loop->is_inherited()) return detail::inherited("server");
  bool is_new = false;
  detail::ConnectionLink& link = *call_->handling.link;
  Result<Caller> caller = link.visit([&](detail::ConnectionLink::Open* open) -> Result<Caller> {
    if (open == nullptr) return Error{ErrorKind::kDisconnected, "the caller has gone"};
    if (open->wire == nullptr) {
      return Error{ErrorKind::kInvalid, "only a server with reverse credits can call its callers"};
    }
    is_new = !open->attachment;
    if (is_new)
      open->attachment = std::make_shared<CallerState>(*open, link.id(), *call_->inbound.scheme);
    return Caller(std::static_pointer_cast<CallerState>(open->attachment));
  });
  if (!is_new) return caller;
  // Calls wait in its queue until then. A job that owned it would keep its own loop alive.
  call_->loop->post([weak = std::weak_ptr(caller->state_)] {
    if (const std::shared_ptr<CallerState> state = weak.lock()) state->open();
  });
  return caller;
}

Client& Caller::client() const { return state_->client(); }
std::uint64_t Caller::connection_id() const { return state_->id(); }
bool Caller::is_gone() const { return state_->is_gone(); }
bool Caller::on_gone(UniqueFunction<void()> action) const {
  return state_->on_gone(std::move(action));
}

}  // namespace rdmarpc
