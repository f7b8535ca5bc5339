#include "cli/files/postponed_signals.h"

#include <array>
#include <atomic>
#include <csignal>
#include <mutex>
#include <tuple>

namespace rdmarpc::cli {
namespace {

constexpr std::array kPostponed{SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE};

struct Postponement {
  std::atomic<int> signal = 0;
  std::mutex mutex;
  int holders = 0;
  std::array<struct sigaction, kPostponed.size()> earlier{};
};

// NOLINTNEXTLINE(*-non-const-global-variables): a signal handler can reach nothing else.
constinit Postponement postponement;

/// Only a second key press means impatience. One request often brings two signals: timeout(1)
/// sends to its child and to its group, and a shell passes on a terminal's hang-up.
extern "C" void postpone(int signal, siginfo_t* origin, void* /*context*/) {
  int earlier = 0;
  if (postponement.signal.compare_exchange_strong(earlier, signal)) return;
  if (origin->si_code != SI_KERNEL || (signal != SIGINT && signal != SIGQUIT)) return;
  std::ignore = std::signal(signal, SIG_DFL);
  std::ignore = std::raise(signal);
}

}  // namespace

PostponedSignals::PostponedSignals() {
  const std::scoped_lock lock(postponement.mutex);
  check();
  if (postponement.holders++ > 0) return;
  struct sigaction action{};
  action.sa_sigaction = postpone;
  action.sa_flags = SA_SIGINFO;
  for (std::size_t i = 0; i < kPostponed.size(); ++i) {
    struct sigaction& earlier = postponement.earlier.at(i);
    sigaction(kPostponed.at(i), nullptr, &earlier);
    if (earlier.sa_handler != SIG_IGN) sigaction(kPostponed.at(i), &action, nullptr);
  }
}

PostponedSignals::~PostponedSignals() {
  const std::scoped_lock lock(postponement.mutex);
  if (--postponement.holders > 0) return;
  for (std::size_t i = 0; i < kPostponed.size(); ++i)
    sigaction(kPostponed.at(i), &postponement.earlier.at(i), nullptr);
  if (postponement.signal != 0) std::ignore = std::raise(postponement.signal);
}

void PostponedSignals::check() {
  if (postponement.signal != 0) throw Interrupted();
}

}  // namespace rdmarpc::cli
