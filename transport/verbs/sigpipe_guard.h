#pragma once

#include <pthread.h>

#include <cerrno>
#include <csignal>

namespace rdmarpc::verbs {

/// siw writes to its socket on the calling thread, and so raises SIGPIPE there if the peer has
/// gone. A library may not change the process's handlers, so this blocks and discards the signal.
class SigpipeGuard {
 public:
  explicit SigpipeGuard(bool needed) {
    if (!needed) return;
    sigemptyset(&pipe_);
    sigaddset(&pipe_, SIGPIPE);
    sigset_t before;
    pthread_sigmask(SIG_BLOCK, &pipe_, &before);
    blocked_here_ = sigismember(&before, SIGPIPE) == 0;
  }
  SigpipeGuard(const SigpipeGuard&) = delete;
  SigpipeGuard& operator=(const SigpipeGuard&) = delete;
  ~SigpipeGuard() {
    if (!blocked_here_) return;
    const int saved = errno;
    const timespec no_wait{};
    sigtimedwait(&pipe_, nullptr, &no_wait);
    pthread_sigmask(SIG_UNBLOCK, &pipe_, nullptr);
    errno = saved;
  }

 private:
  sigset_t pipe_{};
  bool blocked_here_ = false;
};

}  // namespace rdmarpc::verbs
