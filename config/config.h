#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include <rdmarpc/nfs_exports.h>

#include "config/cpus.h"

namespace rdmarpc::config {

inline constexpr std::uint16_t kMountPort = 20048;
inline constexpr std::chrono::microseconds kMaxPollTime = std::chrono::seconds(10);
inline constexpr std::uint64_t kLeastMemoryBytes = std::uint64_t{16} << 20;
inline constexpr std::uint64_t kMostMemoryBytes = std::uint64_t{1} << 40;
inline constexpr std::chrono::seconds kLeastLease{5};
inline constexpr std::chrono::seconds kMostLease = std::chrono::hours(1);
inline constexpr std::uint32_t kMostThreads = 256;
inline constexpr std::uint32_t kMostWorkers = 8192;
inline constexpr std::array<std::string_view, 4> kLogLevels{"debug", "info", "warning", "error"};

using Export = nfs::ExportRules;
using nfs::Network;
using nfs::Squash;

inline constexpr std::array<std::string_view, 3> kSquashNames{"none", "root", "all"};

/// What holds for an export's directory, whoever the client is.
struct Storage {
  std::string mount_point{};  ///< If set, it is served only while something is mounted there.
  bool stable_inodes = false;
  bool shared = false;
  friend bool operator==(const Storage&, const Storage&) = default;
};

/// The daemon's validated configuration. rdmarpcd.toml explains each key.
struct Config {
  std::vector<std::string> listen{"iwarp://127.0.0.1:20049"};
  bool wait_for_device = false;
  std::uint32_t credits = 128;
  std::uint32_t read_depth = 128;
  std::uint64_t inline_bytes = 4096;
  std::uint32_t threads = 0;  ///< 0 follows the cores.
  std::uint32_t workers = 0;  ///< 0 follows the credits.
  std::string cpus{kNearCpus};
  bool huge_pages = false;
  std::chrono::microseconds poll_time{};
  std::chrono::microseconds stop_timeout = std::chrono::seconds(10);
  std::chrono::microseconds slow_call = std::chrono::seconds(5);
  std::string log_level = "info";
  std::string admin_socket{};  ///< Empty for the default.
  std::string metrics{};       ///< HOST:PORT, or empty.

  std::uint64_t memory_bytes = 512 << 20;
  std::uint64_t max_call_bytes = 0;  ///< 0 until the memory is known.
  std::uint64_t pinned_bytes = 0;    ///< 0 follows the machine's memory.
  std::uint32_t max_connections = 16384;
  std::uint32_t max_connections_per_address = 2048;
  std::chrono::microseconds peer_timeout = std::chrono::seconds(30);
  std::chrono::microseconds handshake_timeout = std::chrono::seconds(10);
  std::chrono::microseconds reply_cache_time = std::chrono::minutes(5);

  std::uint32_t max_clients = 4096;
  std::uint32_t max_opens = 262'144;
  std::uint32_t max_locks = 262'144;

  bool nfs3 = true;
  bool nfs4 = true;
  std::chrono::microseconds lease = std::chrono::seconds(90);
  std::vector<Export> exports{};             ///< A path may have several.
  std::map<std::string, Storage> storage{};  ///< By their paths.
  std::string state_dir{};
  bool rpcbind = false;
  /// Whether checks may look at the exports' directories: not at a reload, nor once one has hung.
  bool looks_at_exports = true;

  [[nodiscard]] Storage storage_of(const std::string& path) const {
    return storage.contains(path) ? storage.at(path) : Storage();
  }
};

/// "FILE:LINE" for each key that a file has set, by its dotted name.
using Places = std::map<std::string, std::string, std::less<>>;

/// These say why a value cannot be used, or nothing.
std::string check_listener(const std::string& url);
std::string check_metrics(const std::string& address);
/// Adds `share` under the normal form of its path, or says why it cannot. Its directory may be
/// missing. What any of a path's tables says of its storage counts.
std::string add_export(Config& config, Export share, Storage storage);
/// Why a directory is not there now, or nothing.
std::string why_missing(const std::string& path);
/// Fills in the defaults that follow from other values. Throws Exception if some cannot go
/// together.
void complete(Config& config, const Places& places);

/// Lays a TOML file over `config`. Throws Exception, with the file, the line and the key.
Places read_file(const std::string& path, Config& config);

/// The flags asked for help or a check, or were wrong, and that has been printed.
struct Exit {
  int code = 0;
};

enum class Occasion : std::uint8_t { kStart, kReload };

/// Flags override the file that --config names. Throws Exception.
std::variant<Config, Exit> parse_flags(int argc, const char* const* argv,
                                       Occasion occasion = Occasion::kStart);

}  // namespace rdmarpc::config
