#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "config/network.h"

namespace rdmarpc::config {

inline constexpr std::uint32_t kNobody = 65534;
inline constexpr std::chrono::microseconds kMaxPollTime = std::chrono::seconds(10);
inline constexpr std::uint64_t kLeastMemoryBytes = std::uint64_t{16} << 20;
inline constexpr std::uint64_t kMostMemoryBytes = std::uint64_t{1} << 40;
inline constexpr std::array<std::string_view, 4> kLogLevels{"debug", "info", "warning", "error"};

/// Which callers act as the export's anonymous user.
enum class Squash : std::uint8_t { kNone, kRoot, kAll };

std::vector<Network> loopback();

struct Export {
  std::string path{};  ///< Absolute and normal.
  std::vector<Network> clients = loopback();
  bool read_only = false;
  Squash squash = Squash::kRoot;
  std::uint32_t anonymous_uid = kNobody;
  std::uint32_t anonymous_gid = kNobody;
  bool privileged_port = false;  ///< Callers on tcp:// need one.
};

/// The daemon's validated configuration.
struct Config {
  std::vector<std::string> listen{"iwarp://127.0.0.1:20049"};
  std::uint32_t credits = 128;
  std::chrono::microseconds poll_time{};
  std::string log_level = "info";

  bool wait_for_device = false;

  std::uint64_t memory_bytes = 512 << 20;
  std::uint64_t max_call_bytes = 17 << 20;
  std::uint32_t max_connections = 16384;
  std::uint32_t max_connections_per_address = 2048;
  std::chrono::microseconds peer_timeout = std::chrono::seconds(30);

  std::vector<Export> exports;
  std::string state_dir;
  bool rpcbind = false;
};

/// Why `url` cannot be a listener, or nothing.
std::string check_listener(const std::string& url);
/// Adds `share` under the normal form of its path, or says why it cannot.
std::string add_export(Config& config, Export share);
/// Empty if the environment gives no home.
std::string default_state_dir();

/// Lays a TOML file over `config`. An error names the file, the line and the key.
Result<> read_file(const std::string& path, Config& config);

/// The flags asked for help or were wrong, and that has been printed.
struct Exit {
  int code = 0;
};

/// Flags override the file that --config names.
std::variant<Config, Exit> parse_flags(int argc, const char* const* argv);

}  // namespace rdmarpc::config
