// Counts heap allocations and locks in both ends of typed calls, once they are warm. There must be
// none.
#include <cstdio>
#include <cstdlib>

#include "daemon/test_program/test_service.h"

namespace {

std::size_t events = 0;  // NOLINT(*-non-const-global-variables)

std::size_t count_allocations(const char* url) {
  using namespace rdmarpc;
  EventLoop loop;
  Server server({.loop = &loop});
  const auto service = test_program::make_test_service(server);
  Client client = Client::connect(server.listen(url).value(), {.loop = &loop}).value();
  rdmarpc_test_1_client test(client);
  std::vector<std::byte> memory(200'000);
  std::size_t warm = 0;
  for (int i = 0; i < 1100; ++i) {
    if (i == 100) warm = events;
    test.test_null().wait().value();
    test.test_stat(1).wait().value();
    test.test_echo({AsOpaque{Bytes(memory).first(100'000)}, 0}, MutableBytes(memory).last(100'000))
        .wait()
        .value();
  }
  const std::size_t count = events - warm;
  server.stop();
  std::printf("%s: %zu allocations and locks in 3000 calls, after %zu to warm up\n", url, count,
              warm);
  return warm > 0 ? count : 1;
}

}  // namespace

// NOLINTBEGIN(*-reserved-identifier,cert-dcl*,*-identifier-naming)
extern "C" int __real_pthread_mutex_lock(pthread_mutex_t* mutex);
extern "C" int __wrap_pthread_mutex_lock(pthread_mutex_t* mutex) {
  ++events;
  return __real_pthread_mutex_lock(mutex);
}
// NOLINTEND(*-reserved-identifier,cert-dcl*,*-identifier-naming)

void* operator new(std::size_t size) {
  ++events;
  if (void* const memory = std::malloc(size)) return memory;
  throw std::bad_alloc();
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*size*/) noexcept { std::free(memory); }

int main() try {
  return count_allocations("iwarp://127.0.0.1:0") + count_allocations("tcp://127.0.0.1:0") == 0 ? 0
                                                                                                : 1;
} catch (const std::exception&) {
  return 2;
}
