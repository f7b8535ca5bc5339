#include "cli/files/postponed_signals.h"

#include <tuple>

#include "cli/command.h"

namespace rdmarpc::cli {
namespace {

// NOLINTNEXTLINE(*-non-const-global-variables): a signal handler can reach nothing else.
volatile std::sig_atomic_t postponed_signal = 0;

extern "C" void postpone(int signal) { postponed_signal = signal; }

}  // namespace

PostponedSignals::PostponedSignals() {
  struct sigaction action{};
  action.sa_handler = postpone;
  action.sa_flags = static_cast<int>(SA_RESETHAND);
  for (std::size_t i = 0; i < kSignals.size(); ++i) {
    sigaction(kSignals.at(i), nullptr, &earlier_.at(i));
    if (earlier_.at(i).sa_handler != SIG_IGN) sigaction(kSignals.at(i), &action, nullptr);
  }
}

PostponedSignals::~PostponedSignals() {
  for (std::size_t i = 0; i < kSignals.size(); ++i)
    sigaction(kSignals.at(i), &earlier_.at(i), nullptr);
  if (postponed_signal != 0) std::ignore = std::raise(postponed_signal);
}

void PostponedSignals::check() {
  if (postponed_signal != 0) throw Failure(ExitCode::kFailed, "interrupted");
}

}  // namespace rdmarpc::cli
