#include "cli/files/temporary_name.h"

#include <unistd.h>

#include <csignal>
#include <mutex>

#include "cli/files/files.h"

namespace rdmarpc::cli {
namespace {

struct UnfinishedFiles {
  std::array<std::atomic<const char*>, 128> paths{};
  std::atomic<int> being_made = 0;  ///< They are not among the paths yet.
  std::atomic<bool> is_dying = false;
  std::once_flag has_handlers;
};

// NOLINTNEXTLINE(*-non-const-global-variables): a signal handler can reach nothing else.
constinit UnfinishedFiles unfinished;

extern "C" void remove_and_die(int signal) {
  unfinished.is_dying = true;
  while (unfinished.being_made > 0) {
  }
  for (const char* const path : unfinished.paths) {
    if (path != nullptr) unlink(path);
  }
  std::ignore = std::signal(signal, SIG_DFL);
  std::ignore = std::raise(signal);
}

void remove_on_signals() {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE, SIGXFSZ}) {
    if (std::signal(signal, remove_and_die) == SIG_IGN) std::ignore = std::signal(signal, SIG_IGN);
  }
}

/// The handler is at work on another thread, and may be reading our path.
void wait_if_dying() {
  while (unfinished.is_dying) pause();
}

/// While it lives the handler waits, and so must not run on this thread.
class Making {
 public:
  Making() {
    sigset_t all{};
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &earlier_);
    ++unfinished.being_made;
  }
  Making(const Making&) = delete;
  Making& operator=(const Making&) = delete;
  ~Making() {
    --unfinished.being_made;
    pthread_sigmask(SIG_SETMASK, &earlier_, nullptr);
    wait_if_dying();
  }

 private:
  sigset_t earlier_{};
};

}  // namespace

TemporaryName::TemporaryName(std::filesystem::path final,
                             const std::function<bool(const char*)>& create)
    : final_(std::move(final)), path_(final_.parent_path() / temporary_name()) {
  std::call_once(unfinished.has_handlers, remove_on_signals);
  if (!make(create)) fail_local("create", final_);
}

/// It must not allocate: the handler that waits for it may have interrupted malloc().
bool TemporaryName::make(const std::function<bool(const char*)>& create) {
  const Making making;
  if (unfinished.is_dying || !create(path_.c_str())) return false;
  for (std::atomic<const char*>& entry : unfinished.paths) {
    const char* free = nullptr;
    if (!entry.compare_exchange_strong(free, path_.c_str())) continue;
    entry_ = &entry;
    break;
  }
  return true;
}

TemporaryName::~TemporaryName() {
  if (exists_) unlink(path_.c_str());
  if (entry_ != nullptr) *entry_ = nullptr;
  wait_if_dying();
}

void TemporaryName::commit() {
  if (std::rename(path_.c_str(), final_.c_str()) != 0) fail_local("create", final_);
  exists_ = false;
}

}  // namespace rdmarpc::cli
