// Makes one Long Call that gets a Long Reply, which no command does.
#include <rdmarpc/client.h>

#include "daemon/test_program/test_file.h"

int main(int argc, char** argv) try {
  using namespace rdmarpc;
  if (argc != 2) return 2;
  Client client = *Client::connect(argv[1]);
  const std::vector<std::byte> data = test_program::make_test_file(6001);
  Call call = client.prepare(test_program::test_procedure(TEST_ECHO));
  call.args().opaque(data);
  call.args().u64(0);
  call.max_results(8000);
  const Reply reply = *client.call(std::move(call));
  return test_program::same_data(reply.results().opaque(data.size()), data, true) ? 0 : 1;
} catch (const std::exception&) {
  return 1;
}
