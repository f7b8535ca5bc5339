// The keys of the configuration file.
#include <fmt/format.h>

#include <filesystem>
#include <sstream>

#include "config/config.h"
#include "config/section.h"
#include "config/text_file.h"
#include "proto/text.h"
#include "transport/url.h"

namespace rdmarpc::config {
namespace {

using namespace std::chrono_literals;

constexpr std::uint32_t kMaxId = UINT32_MAX - 1;

void read_path(Section& section, std::string_view key, std::string& path) {
  section.read(key, path);
  if (!path.empty() && !path.starts_with('/')) section.check(key, "must be an absolute path");
  if (path.find('\0') != std::string::npos) section.check(key, "a path cannot hold a NUL");
}

Storage read_storage(Section& section, const std::string& path) {
  Storage storage;
  if (section.has_text("mountpoint")) {
    read_path(section, "mountpoint", storage.mount_point);
    if (storage.mount_point.empty()) section.check("mountpoint", "must be true, false or a path");
  } else {
    bool is_mount_point = false;
    section.read("mountpoint", is_mount_point);
    if (is_mount_point) storage.mount_point = path;
  }
  section.read("stable_inodes", storage.stable_inodes);
  section.read("shared", storage.shared);
  return storage;
}

void read_export(Section& section, Config& config) {
  Export share;
  read_path(section, "path", share.path);
  std::vector<std::string> clients;
  section.read("clients", clients);
  if (!clients.empty()) share.clients.clear();
  for (const std::string& text : clients) {
    if (const Result<> added = share.add_client(text); !added)
      section.check("clients", added.error().message);
  }
  section.read("read_only", share.read_only);
  if (const auto choice = section.choose("squash", kSquashNames)) share.squash = Squash(*choice);
  section.read("anonymous_uid", share.anonymous_uid, 0, kMaxId);
  section.read("anonymous_gid", share.anonymous_gid, 0, kMaxId);
  section.read("privileged_port", share.privileged_port);
  section.read("manage_gids", share.manage_gids);
  section.read("crossmnt", share.crossmnt);
  const Storage storage = read_storage(section, share.path);
  section.finish();
  if (share.path.empty()) section.check("path", "each export needs one");
  section.check("path", add_export(config, std::move(share), storage));
}

void read_limits(Section& limits, Config& config) {
  constexpr std::uint32_t kMostConnections = 1'000'000;
  limits.read_size("memory", config.memory_bytes, kLeastMemoryBytes, kMostMemoryBytes);
  limits.read_size("pinned_memory", config.pinned_bytes, kLeastMemoryBytes, kMostMemoryBytes);
  // The least is room for NFS's largest WRITE.
  limits.read_size("call_size", config.max_call_bytes, 2 << 20, 1 << 30);
  limits.read("connections", config.max_connections, 1, kMostConnections);
  limits.read("connections_per_address", config.max_connections_per_address, 1, kMostConnections);
  limits.read("peer_timeout", config.peer_timeout, 3s, 1h);
  limits.read("handshake_timeout", config.handshake_timeout, 1s, 1h);
  limits.read("reply_cache_time", config.reply_cache_time, 1s, 1h);
  constexpr std::uint32_t kMostStates = 100'000'000;
  limits.read("clients", config.max_clients, 1, kMostConnections);
  limits.read("opens", config.max_opens, 2, kMostStates);
  limits.read("locks", config.max_locks, 4, kMostStates);
  limits.finish();
}

void read_nfs(Section& nfs, Config& config) {
  nfs.read("version3", config.nfs3);
  nfs.read("version4", config.nfs4);
  nfs.read("lease", config.lease, kLeastLease, kMostLease);
  if (config.lease % 1s != 0s) nfs.check("lease", "must be whole seconds");
  nfs.finish();
}

void read_top(Section top, Config& config) {
  top.read("listen", config.listen);
  for (const std::string& url : config.listen) top.check("listen", check_listener(url));
  top.read("credits", config.credits, 1, transport::kMaxCredits);
  top.read("read_depth", config.read_depth, 1, transport::kMaxReadDepth);
  top.read_size("inline_size", config.inline_bytes, transport::kMinInlineBytes,
                transport::kMaxInlineBytes);
  top.read("threads", config.threads, 0, kMostThreads);
  top.read("workers", config.workers, 0, kMostWorkers);
  top.read("cpus", config.cpus);
  top.check("cpus", check_cpus(config.cpus));
  top.read("huge_pages", config.huge_pages);
  top.read("stop_timeout", config.stop_timeout, {}, 10min);
  top.read("slow_call", config.slow_call, 500ms, 1h);
  top.read("poll", config.poll_time, {}, kMaxPollTime);
  top.read("wait_for_device", config.wait_for_device);
  if (const auto level = top.choose("log_level", kLogLevels)) {
    config.log_level = kLogLevels.at(*level);
  }
  read_path(top, "state_dir", config.state_dir);
  read_path(top, "admin_socket", config.admin_socket);
  top.read("rpcbind", config.rpcbind);
  if (std::optional<Section> limits = top.section("limits")) read_limits(*limits, config);
  if (std::optional<Section> nfs = top.section("nfs")) read_nfs(*nfs, config);
  if (std::optional<Section> metrics = top.section("metrics")) {
    metrics->read("listen", config.metrics);
    if (!config.metrics.empty()) metrics->check("listen", check_metrics(config.metrics));
    metrics->finish();
  }
  for (Section& section : top.sections("export")) read_export(section, config);
  top.finish();
}

std::string_view hint_for(std::string_view line, std::string_view fault) {
  if (fault.find("invalid utf-8") != std::string_view::npos) return "; save the file as UTF-8";
  // Otherwise the parser has named the odd character, which is the likelier cause.
  const bool is_plain =
      std::ranges::all_of(line.substr(0, line.find_last_not_of('\r') + 1),
                          [](char c) { return c == '\t' || (c >= ' ' && c <= '~'); });
  const bool is_unquoted = line.find('=') != std::string_view::npos &&
                           line.find_first_of("\"'") == std::string_view::npos;
  return is_plain && is_unquoted ? "; sizes, times and words need quotes" : "";
}

}  // namespace

Places read_file(const std::string& path, Config& config) {
  const std::string text = text_of(path);
  Places places;
  try {
    read_top({toml::parse(text, printable(path)), "", places}, config);
  } catch (const toml::parse_error& error) {
    std::istringstream lines(text);
    std::string line;
    for (std::size_t i = 0; i < error.source().begin.line; ++i) std::getline(lines, line);
    throw Exception({ErrorKind::kInvalid,
                     fmt::format("{}:{}: {}: {}{}", printable(path), error.source().begin.line,
                                 in_quotes(line.substr(0, 80)), in_quotes(error.description()),
                                 hint_for(line, error.description()))});
  }
  return places;
}

}  // namespace rdmarpc::config
