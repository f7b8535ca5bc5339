#pragma once

#include <pthread.h>

#include <csignal>
#include <thread>

namespace rdmarpc::detail {

/// Starts a thread that takes none of the application's signals.
template <typename Body>
std::thread start_thread(const char* name, Body body) {
  struct BlockedSignals {
    sigset_t before{};
    BlockedSignals() {
      sigset_t all;
      sigfillset(&all);
      // Blocking these would only hide a crash from its handler.
      for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL}) sigdelset(&all, fault);
      pthread_sigmask(SIG_BLOCK, &all, &before);
    }
    ~BlockedSignals() { pthread_sigmask(SIG_SETMASK, &before, nullptr); }
  } const blocked;
  std::thread thread(std::move(body));
  pthread_setname_np(thread.native_handle(), name);
  return thread;
}

}  // namespace rdmarpc::detail
