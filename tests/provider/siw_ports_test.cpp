// siw's connections are TCP's, but rdma_cm chooses their ports.
#include <sys/socket.h>

#include <fstream>

#include "tests/support/endpoint.h"
#include "transport/loop/descriptor.h"

namespace rdmarpc::test {
namespace {

/// Until it goes, the machine has only these ephemeral ports, and TCP holds every fourth.
class CrowdedPorts {
 public:
  CrowdedPorts() {
    std::getline(std::ifstream(kSetting), usual_range_);
    REQUIRE(std::ofstream(kSetting) << kFirst << ' ' << kLast << std::flush);
    transport::SocketAddress any = transport::parse_address("0.0.0.0").value();
    for (std::uint16_t port = kFirst; port <= kLast; port += 4) {
      any.set_port(port);
      const int holder = holders_.emplace_back(socket(AF_INET, SOCK_STREAM, 0)).get();
      REQUIRE(bind(holder, any.get(), any.size()) == 0);
    }
  }
  CrowdedPorts(const CrowdedPorts&) = delete;
  CrowdedPorts& operator=(const CrowdedPorts&) = delete;
  ~CrowdedPorts() { std::ofstream(kSetting) << usual_range_; }

 private:
  static constexpr const char* kSetting = "/proc/sys/net/ipv4/ip_local_port_range";
  static constexpr std::uint16_t kFirst = 30'000;
  static constexpr std::uint16_t kLast = 30'799;

  std::string usual_range_;
  std::vector<transport::Descriptor> holders_;
};

// It changes a setting of the machine, and so is for the guest alone.
TEST_CASE("Listeners and clients find ports that TCP does not hold", "[.siw_guest]") {
  World world("rdma");
  const CrowdedPorts crowded;
  for (int round = 0; round < 25; ++round) {
    Endpoint server(world);
    Endpoint client(world);
    client.connect(server.listen());
    REQUIRE(client.closed.value_or(Error{}).message.empty());
    client.send(text("hello"));
    CHECK(server.receive().message == text("hello"));
  }
}

}  // namespace
}  // namespace rdmarpc::test
