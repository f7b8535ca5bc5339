// Counts heap allocations and locks in both ends of typed calls, once they are warm. There must be
// none. Nor may the NFS client's reads and writes allocate.
#include <rdmarpc/nfs_async.h>
#include <rdmarpc/nfs_server.h>

#include <cstdio>
#include <cstdlib>

#include "daemon/test_program/test_service.h"
#include "docs/examples/memory_fs.h"

namespace {

// NOLINTBEGIN(*-non-const-global-variables)
thread_local std::size_t events = 0;
thread_local bool counts_locks = true;
// NOLINTEND(*-non-const-global-variables)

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

/// The server has a thread of its own, which is not counted.
std::size_t count_nfs_allocations(const char* url) {
  using namespace rdmarpc;
  counts_locks = false;
  Server server;
  const nfs::Service service(
      server, nfs::HandleKey::random(),
      {{{.path = "/memory", .squash = nfs::Squash::kNone}, std::make_shared<example::MemoryFs>()}});
  EventLoop loop;
  const auto mount =
      nfs::AsyncMount::connect({server.listen(url).value(), "/memory"}, {.client = {.loop = &loop}})
          .value();
  const nfs::OpenFile file =
      mount.open("file", {.create = nfs::Creation::kIfMissing}).wait().value();
  std::vector<std::byte> memory(2'500'000);
  std::vector<MutableBytes> pieces(40);
  for (std::size_t i = 0; i < pieces.size(); ++i)
    pieces[i] = std::span(memory).subspan(i * 5000, 4096);
  const std::vector<Bytes> filled(pieces.begin(), pieces.end());
  std::size_t warm = 0;
  for (int i = 0; i < 200; ++i) {
    if (i == 100) warm = events;
    file.write(0, memory).wait().value();
    file.write_pieces_uncommitted(0, filled).wait().value();
    file.commit().wait().value();
    file.read(0, pieces.front()).wait().value();
    file.read(0, memory).wait().value();
    file.read_pieces(0, pieces).wait().value();
  }
  const std::size_t count = events - warm;
  server.stop();
  std::printf("%s: %zu allocations in 600 NFS operations\n", url, count);
  return count;
}

}  // namespace

// NOLINTBEGIN(*-reserved-identifier,cert-dcl*,*-identifier-naming)
extern "C" int __real_pthread_mutex_lock(pthread_mutex_t* mutex);
extern "C" int __wrap_pthread_mutex_lock(pthread_mutex_t* mutex) {
  if (counts_locks) ++events;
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
  std::size_t count = 0;
  for (const auto counter : {count_allocations, count_nfs_allocations})
    count += counter("iwarp://127.0.0.1:0") + counter("tcp://127.0.0.1:0");
  return count == 0 ? 0 : 1;
} catch (const std::exception&) {
  return 2;
}
