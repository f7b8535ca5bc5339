#include "transport/loop/process.h"

#include <pthread.h>

namespace rdmarpc::transport {

std::atomic<std::uint32_t> Process::forks_ = 0;

Process::Process() {
  [[maybe_unused]] static const int kRegistered =
      pthread_atfork(nullptr, nullptr, [] { ++forks_; });
}

}  // namespace rdmarpc::transport
