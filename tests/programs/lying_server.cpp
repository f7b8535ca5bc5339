// Serves ECHO and READ with one wrong byte in the middle of the data, until it is killed.
#include <unistd.h>

#include <cstdio>
#include <tuple>

#include <rdmarpc/server.h>

#include "daemon/test_program/test_file.h"

namespace {

using namespace rdmarpc;

void reply_wrongly(Request request, Bytes data, std::uint64_t trailer) {
  const MutableBytes wrong = request.allocate(data.size());
  std::ranges::copy(data, wrong.begin());
  if (!wrong.empty()) wrong[wrong.size() / 2] ^= std::byte{1};
  request.results().bulk(wrong);
  request.results().u64(trailer);
  std::move(request).reply();
}

}  // namespace

int main() try {
  const std::vector<std::byte> file = test_program::make_test_file();
  Server server;
  server.add(test_program::test_procedure(TEST_ECHO), [](Request request) {
    const Bytes data = request.args().opaque(TEST_MAX_DATA);
    const std::uint64_t tag = request.args().u64();
    reply_wrongly(std::move(request), data, tag);
  });
  server.add(test_program::test_procedure(TEST_READ), [&](Request request) {
    const Bytes rest = Bytes(file).subspan(request.args().u64());
    const Bytes data = rest.first(request.args().u32());
    reply_wrongly(std::move(request), data, 0);
  });
  std::ignore =
      std::fprintf(stderr, "listening on %s\n", server.listen("iwarp://127.0.0.1:0")->c_str());
  return pause();
} catch (const std::exception&) {
  return 1;
}
