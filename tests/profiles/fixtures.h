// For the tests that need a device and a profile, and so are hidden. [profile] runs under every
// family, and [roce], [iwarp_family] and [mlx5] under those.
#pragma once

#include "tests/profiles/adapter.h"
#include "tests/support/endpoint.h"

namespace rdmarpc::test {

inline const profiles::Family& played_family() {
  if (profiles::family() == nullptr) throw std::logic_error("RDMARPC_TEST_PROFILE is not set");
  return *profiles::family();
}

/// Two bare queue pairs, of which either may send.
struct Connected : World {
  Connected() : World("rdma") {
    client.connect(server.listen());
    client.send(text("hello"));
    server.receive();
  }

  Endpoint server{*this};
  Endpoint client{*this};
};

enum class Side : std::uint8_t { kClient, kServer };

/// Of the only connection.
inline profiles::QueuePair queue_pair_at(Side side) {
  std::vector<profiles::QueuePair> found = profiles::queue_pairs();
  std::erase_if(found, [&](const auto& pair) { return pair.accepted != (side == Side::kServer); });
  REQUIRE(found.size() == 1);
  return found.front();
}

/// Runs the loop until `holds`, or for ten seconds.
inline bool comes_true(World& world, const std::function<bool()>& holds) {
  const transport::TimePoint end = world.now() + 10s;
  world.run_until([&] { return holds() || world.now() > end; });
  return holds();
}

/// The first line of the server's log that has these words.
inline std::optional<std::string> find_line(const Rig& rig, std::string_view words) {
  for (const std::string& line : rig.log) {
    if (line.find(words) != std::string::npos) return line;
  }
  return std::nullopt;
}

inline std::string wait_for_line(Rig& rig, std::string_view words) {
  const bool is_logged = comes_true(rig, [&] { return find_line(rig, words).has_value(); });
  CAPTURE(words, rig.log);
  REQUIRE(is_logged);
  return *find_line(rig, words);
}

}  // namespace rdmarpc::test
