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

extern "C" void postpone(int signal) { postponement.signal = signal; }

}  // namespace

PostponedSignals::PostponedSignals() {
  const std::scoped_lock lock(postponement.mutex);
  check();
  if (postponement.holders++ > 0) return;
  struct sigaction action{};
  action.sa_handler = postpone;
  action.sa_flags = static_cast<int>(SA_RESETHAND);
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
