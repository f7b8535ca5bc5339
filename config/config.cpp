#include "config/config.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <strings.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <future>
#include <thread>

#include "config/paths.h"
#include "proto/bytes.h"
#include "proto/text.h"
#include "transport/url.h"

namespace rdmarpc::config {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kMaxMountPath = 1024;

constexpr std::uint64_t kDefaultCallBytes = 17 * kMiB;

/// Two listeners on TCP sockets that cannot both be bound.
bool clash(const transport::Url& one, const transport::Url& other) {
  const auto is_ipv6 = [](const transport::Url& url) {
    return url.host.find(':') != std::string::npos;
  };
  const auto is_any = [](const transport::Url& url) {
    return url.host == "0.0.0.0" || url.host == "::";
  };
  return one.port != 0 && one.port == other.port &&
         one.scheme->takes_tcp_port == other.scheme->takes_tcp_port &&
         is_ipv6(one) == is_ipv6(other) && (one.host == other.host || is_any(one) || is_any(other));
}

}  // namespace

std::string check_listener(const std::string& url) {
  const Result<transport::Url> parsed = transport::parse_listener_url(url);
  return parsed ? std::string() : parsed.error().message;
}

std::string check_metrics(const std::string& address) {
  const Result<transport::Url> parsed = transport::parse_url("tcp://" + address);
  const bool valid =
      parsed && address.find('?') == std::string::npos && Network::parse(parsed->host);
  return valid ? "" : R"(must be an address and a port, as in "127.0.0.1:9549")";
}

std::string why_missing(const std::string& path) {
  // The others come from a network's or FUSE's file system whose server has gone.
  constexpr std::array kAbsences{ENOENT, ENOTCONN, ESTALE, EIO, EHOSTDOWN};
  struct statx status{};
  if (statx(AT_FDCWD, path.c_str(), 0, STATX_TYPE, &status) == 0) return {};
  return std::ranges::count(kAbsences, errno) > 0 ? std::system_category().message(errno) : "";
}

namespace {

/// False if its file system has hung. A thread then stays stuck on it.
bool answers(const std::string& path) {
  constexpr std::chrono::seconds kPatience{3};
  std::promise<void> promise;
  const std::future<void> answer = promise.get_future();
  std::thread asker([path, promise = std::move(promise)]() mutable {
    sigset_t signals;
    sigfillset(&signals);
    pthread_sigmask(SIG_BLOCK, &signals, nullptr);
    struct statx status{};
    statx(AT_FDCWD, path.c_str(), AT_STATX_FORCE_SYNC, STATX_BASIC_STATS, &status);
    promise.set_value();
  });
  const bool has_answered = answer.wait_for(kPatience) == std::future_status::ready;
  has_answered ? asker.join() : asker.detach();
  return has_answered;
}

/// Says why it cannot be served, or nothing.
std::string normalise_export(std::string& text, bool may_look) {
  if (text.find('\0') != std::string::npos) return "its name has a NUL";
  std::error_code error;
  const fs::path given = fs::absolute(text, error);
  if (error) return error.message();
  fs::path path = given.lexically_normal();
  const bool has_dots = std::ranges::count(given, "..") > 0;
  if ((may_look || has_dots) && why_missing(given).empty()) {
    if (!fs::is_directory(given, error)) return error ? error.message() : "it is not a directory";
    if (faccessat(AT_FDCWD, given.c_str(), R_OK | X_OK, AT_EACCESS) != 0)
      return std::system_category().message(errno);
    // After a symbolic link, ".." does not lead where its spelling says.
    if (!fs::equivalent(path, given, error)) path = fs::canonical(given);
  } else if (has_dots) {
    return "it is missing, so where its '..' leads is unknown";
  }
  text = path.has_filename() ? path : path.parent_path();
  return text.size() > kMaxMountPath ? "MOUNT takes paths of up to 1,024 bytes" : "";
}

/// A client that both name, however they spell it. Nothing if there is none.
std::string common_client(const Export& one, const Export& other) {
  for (const Network& range : one.clients) {
    const auto is_same = [&](const Network& each) {
      return each.covers(range) && range.covers(each);
    };
    if (std::ranges::any_of(other.clients, is_same)) return range.text();
  }
  for (const nfs::HostPattern& host : one.hosts) {
    const auto is_same = [&](const nfs::HostPattern& each) {
      return strcasecmp(each.text().c_str(), host.text().c_str()) == 0;
    };
    if (std::ranges::any_of(other.hosts, is_same)) return host.text();
  }
  return {};
}

}  // namespace

std::string add_export(Config& config, Export share, Storage storage) {
  const auto refuse = [given = share.path](std::string_view why) {
    return fmt::format("cannot export {}: {}", in_quotes(given), why);
  };
  config.looks_at_exports = config.looks_at_exports && answers(share.path);
  const bool is_own_mount_point = storage.mount_point == share.path;
  if (const std::string why = normalise_export(share.path, config.looks_at_exports); !why.empty())
    return refuse(why);
  if (is_own_mount_point) storage.mount_point = share.path;
  for (const Export& earlier : config.exports) {
    if (earlier.path != share.path) continue;
    if (const std::string client = common_client(share, earlier); !client.empty())
      return refuse(fmt::format("it is exported twice to {}", client));
  }
  Storage& known = config.storage[share.path];
  if (known.mount_point.empty()) known.mount_point = storage.mount_point;
  if (!storage.mount_point.empty() && storage.mount_point != known.mount_point)
    return refuse("its tables differ in 'mountpoint'");
  known.stable_inodes = known.stable_inodes || storage.stable_inodes;
  known.shared = known.shared || storage.shared;
  config.exports.push_back(std::move(share));
  return {};
}

namespace {

[[noreturn]] void refuse(const Places& places, std::string_view key, std::string_view why) {
  const auto place = places.find(key);
  throw Exception({ErrorKind::kInvalid,
                   fmt::format("{}{}: {}", place != places.end() ? place->second + ": " : "",
                               in_quotes(key), why)});
}

void check_ports(const Config& config, const Places& places) {
  std::vector<std::string> sockets = config.listen;
  if (!config.metrics.empty()) sockets.push_back("tcp://" + config.metrics);
  for (std::size_t i = 0; i < sockets.size(); ++i) {
    for (std::size_t j = 0; j < i; ++j) {
      if (!clash(transport::parse_url(sockets[i]).value(),
                 transport::parse_url(sockets[j]).value()))
        continue;
      refuse(places, i < config.listen.size() ? "listen" : "metrics.listen",
             fmt::format("{} and {} need different ports", in_quotes(sockets[j]),
                         in_quotes(sockets[i])));
    }
  }
}

void complete_limits(Config& config, const Places& places) {
  if (!transport::is_inline_size(config.inline_bytes))
    refuse(places, "inline_size", "must be 1 to 256 whole KiB");
  if (config.memory_bytes < config.threads * kLeastMemoryBytes) {
    refuse(places, places.contains("threads") ? "threads" : "limits.memory",
           fmt::format("{} threads need limits.memory of at least \"{}MiB\"", config.threads,
                       config.threads * kLeastMemoryBytes / kMiB));
  }
  const std::uint64_t bulk = config.memory_bytes / 8 * 5;
  if (config.max_call_bytes > bulk) {
    refuse(places, "limits.call_size",
           fmt::format("can be at most \"{}MiB\", which is 5/8 of limits.memory", bulk / kMiB));
  }
  if (config.max_call_bytes == 0) config.max_call_bytes = std::min(kDefaultCallBytes, bulk);
  if (places.contains("limits.connections_per_address") &&
      config.max_connections_per_address > config.max_connections) {
    refuse(places, "limits.connections_per_address",
           fmt::format("can be at most limits.connections, which is {}", config.max_connections));
  }
}

void check_export_needs(const Config& config, const Places& places) {
  bool serves_tcp = false;
  bool mount_port_is_taken = false;
  for (const std::string& text : config.listen) {
    const transport::Url url = transport::parse_url(text).value();
    if (!url.scheme->is_rdma()) serves_tcp = true;
    if (url.scheme->takes_tcp_port && url.port == kMountPort) mount_port_is_taken = true;
  }
  if (!config.nfs3 && !config.nfs4) {
    refuse(places, places.contains("nfs.version3") ? "nfs.version3" : "nfs.version4",
           "exports need NFS version 3 or 4, and both are off");
  }
  if (config.nfs3 && mount_port_is_taken && !serves_tcp) {
    refuse(places, "listen", "MOUNT needs port 20048, unless there is a tcp:// listener");
  }
  for (std::error_code absent; const Export& share : config.exports) {
    if (config.looks_at_exports && fs::equivalent(share.path, config.state_dir, absent))
      refuse(places, "state_dir", "it is exported, but the state directory holds a secret");
  }
  if (config.state_dir.empty())
    refuse(places, "state_dir", "HOME is not set, so exports need --state-dir");
  if (std::error_code absent;
      fs::exists(config.state_dir, absent) && !fs::is_directory(config.state_dir, absent)) {
    refuse(places, "state_dir", "the state directory is not a directory");
  }
}

}  // namespace

void complete(Config& config, const Places& places) {
  check_ports(config, places);
  complete_limits(config, places);
  if (config.state_dir.empty()) config.state_dir = default_state_dir();
  if (config.admin_socket.size() >= sizeof(sockaddr_un::sun_path))
    refuse(places, "admin_socket", "a socket's path may have 107 bytes");
  if (!config.exports.empty()) check_export_needs(config, places);
}

}  // namespace rdmarpc::config
