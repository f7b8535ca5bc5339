#include "tests/profiles/state.h"

#include <pthread.h>

namespace rdmarpc::profiles {
namespace {

struct Shared {
  std::recursive_mutex mutex;
  State state;
};

/// Never destroyed, since the libraries may be called while the process exits.
Shared& shared() {
  static Shared& only = []() -> Shared& {
    // A child has none of the threads that could release the lock, not even the one that forked.
    pthread_atfork([] { shared().mutex.lock(); }, [] { shared().mutex.unlock(); },
                   [] { std::construct_at(&shared().mutex); });
    return *new Shared;
  }();
  return only;
}

}  // namespace

Locked::Locked() : lock_(shared().mutex), state_(shared().state) {}

}  // namespace rdmarpc::profiles
