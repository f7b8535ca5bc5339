#include "config/changes.h"

#include <fmt/format.h>

#include "proto/text.h"

namespace rdmarpc::config {
namespace {

std::string describe(const Export& rules) {
  std::string text = fmt::format("{} ({}, squash {}", fmt::join(rules.client_texts(), ", "),
                                 rules.read_only ? "read-only" : "read-write",
                                 kSquashNames.at(static_cast<std::size_t>(rules.squash)));
  if (rules.anonymous_uid != nfs::kNobody || rules.anonymous_gid != nfs::kNobody) {
    text += fmt::format(", anonymous {}:{}", rules.anonymous_uid, rules.anonymous_gid);
  }
  if (rules.privileged_port) text += ", privileged_port";
  if (rules.manage_gids) text += ", manage_gids";
  if (rules.crossmnt) text += ", crossmnt";
  return text + ')';
}

std::map<std::string_view, std::string> settings_of(const Config& config) {
  const auto size = [](std::uint64_t bytes) {
    if (bytes % (1 << 20) == 0) return fmt::format("{}MiB", bytes >> 20);
    return bytes % 1024 == 0 ? fmt::format("{}KiB", bytes >> 10) : fmt::format("{}B", bytes);
  };
  const auto time = [](std::chrono::duration<double> span) {
    return fmt::format("{}s", span.count());
  };
  return {{"credits", fmt::to_string(config.credits)},
          {"read_depth", fmt::to_string(config.read_depth)},
          {"inline_size", size(config.inline_bytes)},
          {"workers", fmt::to_string(config.workers)},
          {"stop_timeout", time(config.stop_timeout)},
          {"slow_call", time(config.slow_call)},
          {"log_level", config.log_level},
          {"limits.memory", size(config.memory_bytes)},
          {"limits.call_size", size(config.max_call_bytes)},
          {"limits.pinned_memory", size(config.pinned_bytes)},
          {"limits.connections", fmt::to_string(config.max_connections)},
          {"limits.connections_per_address", fmt::to_string(config.max_connections_per_address)},
          {"limits.clients", fmt::to_string(config.max_clients)},
          {"limits.opens", fmt::to_string(config.max_opens)},
          {"limits.locks", fmt::to_string(config.max_locks)},
          {"limits.peer_timeout", time(config.peer_timeout)},
          {"limits.handshake_timeout", time(config.handshake_timeout)},
          {"limits.reply_cache_time", time(config.reply_cache_time)}};
}

}  // namespace

std::map<std::string, std::string> describe_exports(const Config& config) {
  std::map<std::string, std::string> lines;
  for (const Export& rules : config.exports) {
    std::string& line = lines[rules.path];
    line += (line.empty() ? "to " : " and to ") + describe(rules);
  }
  for (auto& [path, line] : lines) {
    const Storage storage = config.storage_of(path);
    if (!storage.mount_point.empty()) line += ", mountpoint " + in_quotes(storage.mount_point);
    if (storage.stable_inodes) line += ", stable_inodes";
    if (storage.shared) line += ", shared";
  }
  return lines;
}

std::vector<std::string> changes_between(const Config& old, const Config& next) {
  std::vector<std::string> changes;
  const auto old_settings = settings_of(old);
  for (const auto& [key, value] : settings_of(next)) {
    if (const std::string& before = old_settings.at(key); value != before)
      changes.push_back(fmt::format("{} changes from {} to {}", key, before, value));
  }
  std::map<std::string, std::string> old_exports = describe_exports(old);
  for (const auto& [path, rules] : describe_exports(next)) {
    const auto before = old_exports.extract(path);
    if (!before) {
      changes.push_back(fmt::format("{} is a new export", in_quotes(path)));
    } else if (before.mapped() != rules) {
      changes.push_back(
          fmt::format("{} was exported {}; now {}", in_quotes(path), before.mapped(), rules));
    }
  }
  for (const auto& [path, rules] : old_exports)
    changes.push_back(fmt::format("{} is no longer exported", in_quotes(path)));
  return changes;
}

}  // namespace rdmarpc::config
