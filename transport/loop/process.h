#pragma once

#include <atomic>
#include <cstdint>
#include <new>
#include <utility>

namespace rdmarpc::transport {

/// Remembers the process that made it. A child of fork() has none of its parent's threads, may find
/// their locks held, and shares their sockets and epoll sets. It must leave all those alone.
class Process {
 public:
  Process();
  [[nodiscard]] bool is_inherited() const {
    return forks_then_ != forks_.load(std::memory_order_relaxed);
  }

 private:
  /// Rises in each child. Unlike getpid(), reading it costs no system call.
  static std::atomic<std::uint32_t> forks_;
  std::uint32_t forks_then_ = forks_;
};

/// Never destroys `inherited`, since that would act on what the parent still uses.
template <typename T>
void leave_to_parent(T inherited) {
  new (std::nothrow) T(std::move(inherited));  // NOLINT(*-unused-return-value,*-unused-raii)
}

}  // namespace rdmarpc::transport
