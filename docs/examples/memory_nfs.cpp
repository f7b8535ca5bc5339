// Serves memory_fs.h as /memory, until it is killed.
//
//   memory_nfs 192.0.2.0/24 rdma://192.0.2.1 tcp://192.0.2.1:20048
#include <rdmarpc/nfs_server.h>

#include <iostream>

#include "memory_fs.h"

int main(int argc, char** argv) try {
  using namespace rdmarpc;
  if (argc < 3) throw std::invalid_argument("usage: memory_nfs CLIENTS URL...");
  Server server({.log = [](LogLevel, std::string_view text) { std::cerr << text << '\n'; }});
  const nfs::ExportRules rules{.path = "/memory",
                               .clients = {nfs::Network::parse(argv[1]).value()}};
  const nfs::Service service(server, nfs::HandleKey::random(),
                             {{rules, std::make_shared<example::MemoryFs>()}});
  std::string urls;
  for (const char* url : std::span(argv + 2, argv + argc)) urls += " " + server.listen(url).value();
  std::cerr << "listening on" << urls << '\n';
  pause();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
