#pragma once

#include <mutex>

#include "rpc/channel/reverse/wire.h"
#include "rpc/runtime/runtime.h"

namespace rdmarpc::detail {

/// How a call reaches its connection, which may close at any time. For any thread, but where noted.
class ConnectionLink {
 public:
  /// What is kept for a connection for as long as that is open.
  class Attachment {
   public:
    virtual ~Attachment() = default;
    /// On the loop's thread, once the connection is gone.
    virtual void on_closed() = 0;
  };

  /// All of it is valid while the connection is open.
  struct Open {
    Runtime* runtime = nullptr;
    channel::ReverseWire* wire = nullptr;  ///< For the loop's thread. Null if it has no credits.
    ConnectionInfo info{};
    std::shared_ptr<Attachment> attachment{};
  };

  explicit ConnectionLink(std::uint64_t id) : id_(id) {}

  [[nodiscard]] std::uint64_t id() const { return id_; }
  /// Gives `use` the connection, which cannot finish closing meanwhile; or null.
  template <typename Use>
  auto visit(Use use) {
    const std::scoped_lock lock(mutex_);
    return use(open_ ? &*open_ : nullptr);
  }

  // For the loop's thread.
  void open(Open connection) {
    const std::scoped_lock lock(mutex_);
    open_ = std::move(connection);
  }
  void close() {
    std::unique_lock lock(mutex_);
    const std::optional<Open> was = std::exchange(open_, std::nullopt);
    lock.unlock();
    if (was && was->attachment) was->attachment->on_closed();
  }

 private:
  std::uint64_t id_;
  std::mutex mutex_;
  std::optional<Open> open_;
};

}  // namespace rdmarpc::detail
