// The URL's source and tclass, on the schemes that use sockets.
#include <netinet/in.h>

#include <filesystem>

#include "tests/support/world.h"

namespace rdmarpc::test {
namespace {

/// The traffic class of this process's socket that is connected to `peer`.
int traffic_class_towards(const std::string& peer) {
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    const int fd = std::stoi(entry.path().filename());
    transport::SocketAddress address;
    socklen_t size = address.size();
    if (getpeername(fd, address.get(), &size) != 0 || address.to_string() != peer) continue;
    int value = -1;
    size = sizeof value;
    getsockopt(fd, IPPROTO_IP, IP_TOS, &value, &size);
    return value;
  }
  return -1;
}

TEST_CASE("A URL sets the client's source address, and each end's traffic class") {
  Rig rig({.kind = GENERATE("iwarp", "tcp"), .query = "?tclass=40"});
  Client client =
      rig.connect("?source=127.0.0.7&tclass=104", {.privileged_port = GENERATE(false, true)});
  check_echo(client, 10'000);
  const std::string source = rig.server.connections().at(0).info.peer;
  CHECK(source.starts_with("127.0.0.7:"));
  CHECK(traffic_class_towards(must(client.info()).peer) == 104);
  CHECK(traffic_class_towards(source) == 40);
}

TEST_CASE("A source address that cannot be used is named as the cause") {
  Rig rig({.kind = GENERATE("iwarp", "tcp")});
  const auto [query, cause] = GENERATE(table<std::string, std::string>({
      {"?source=192.0.2.77", "cannot send from the URL's source address"},
      {"?source=[::1]", "must both be IPv4, or both IPv6"},
      {"?source=localhost", "source must be an IP address"},
      {"?source=127.0.0.1:5", "with no port"},
      {"?source=127.0.0.1&source=127.0.0.2", "twice"},
      {"?tclass=256", "from 0 to 255"},
      {"?ack_timeout=0", "from 1 to 31"},
  }));
  CHECK_THAT(error_of(Client::connect(rig.address + query, {.loop = &rig.loop()})).message,
             ContainsSubstring(cause));
  CHECK_THAT(error_of(rig.server.listen(rig.address + "?source=127.0.0.1")).message,
             ContainsSubstring("a client's setting"));
}

}  // namespace
}  // namespace rdmarpc::test
