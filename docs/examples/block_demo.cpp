// block_demo URL: serves a block store there, writes 1 MiB to it, and reads that back.
#include <sys/mman.h>

#include <iostream>

#include "block_store.h"

int main(int argc, char** argv) try {
  BlockStore store(memfd_create("blocks", 0));
  rdmarpc::Server server;
  store.add_to(server, rdmarpc::RunOn::kWorker);
  const std::string url = server.listen(argc > 1 ? argv[1] : "iwarp://127.0.0.1:0").value();

  std::vector<std::byte> memory(std::size_t{2} * BLOCK_MAX);
  const rdmarpc::MutableBytes source = std::span(memory).first(BLOCK_MAX);
  const rdmarpc::MutableBytes sink = std::span(memory).last(BLOCK_MAX);
  for (std::size_t i = 0; i < source.size(); ++i) source[i] = static_cast<std::byte>(i % 251);

  auto client = rdmarpc::Client::connect(url).value();
  const rdmarpc::Registration once = client.register_memory(memory);
  blocks_1_client blocks(client);
  const auto written = blocks.block_write({4096, rdmarpc::AsOpaque{source}}).wait().value();
  const auto read = blocks.block_read({4096, BLOCK_MAX}, sink).resendable().wait().value();
  if (written.results() != 0 || read.results().error != 0 || !std::ranges::equal(source, sink)) {
    throw std::runtime_error("the block did not come back");
  }
  std::cout << "copied by the client: " << client.statistics().transport.copied_bytes
            << ", by the server: " << server.statistics().transport.copied_bytes << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
