#include "daemon/nfs_exports.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <filesystem>

#include "proto/text.h"

namespace rdmarpc {
namespace {

nfs::HandleKey load_key(const std::string& directory) try {
  return nfs::HandleKey::load(directory);
} catch (const std::system_error& error) {
  throw std::runtime_error(fmt::format("{}; --state-dir names another directory", error.what()));
}

/// As with mountd, a bind mount within one file system does not count. systemd makes one of every
/// path in ReadWritePaths=.
bool has_file_system_mounted(const std::string& path) {
  const auto place_of = [](const std::string& name) {
    struct statx status{};
    statx(AT_FDCWD, name.c_str(), AT_STATX_DONT_SYNC, STATX_INO, &status);
    return std::pair(std::pair(status.stx_dev_major, status.stx_dev_minor), status.stx_ino);
  };
  const auto [device, inode] = place_of(path);
  const auto [outer_device, outer_inode] = place_of(path + "/..");
  return inode != 0 && outer_inode != 0 && (device != outer_device || inode == outer_inode);
}

bool is_at_or_below(const std::string& path, const std::string& top) {
  return (path + '/').starts_with(top == "/" ? top : top + '/');
}

bool has_rule(const config::Config& config, const std::string& path, bool config::Export::* flag,
              bool value) {
  return std::ranges::any_of(config.exports, [&](const config::Export& rules) {
    return rules.path == path && rules.*flag == value;
  });
}

}  // namespace

NfsExports::NfsExports(Server& server, const config::Config& config, Log log)
    : log_(log ? std::move(log) : server.logger()),
      key_(load_key(config.state_dir)),
      storage_(key_.file, server.logger()),
      service_(server, key_) {
  prepare(config)();
  if (key_.is_exposed) {
    log_(LogLevel::kWarning,
         "other users can read handle-key in the state directory, and so forge file handles");
  }
}

std::function<void()> NfsExports::prepare(const config::Config& config) {
  Directories next = open_all(config, Cause::kConfiguration);
  warn_of_nesting(next);
  return prepare(config, std::move(next));
}

void NfsExports::refresh(const config::Config& config) {
  Directories next = open_all(config, Cause::kMounts);
  const auto state_of = [](const auto& each) {
    return std::tie(each.first, each.second.local.files, each.second.why_absent);
  };
  if (!std::ranges::equal(next, served_, {}, state_of, state_of))
    prepare(config, std::move(next))();
}

bool NfsExports::awaits_directory() const {
  return std::ranges::any_of(served_, [](const auto& each) {
    return !each.second.local.files && each.second.outer.empty();
  });
}

NfsExports::Directories NfsExports::open_all(const config::Config& config, Cause cause) const {
  Directories next;
  for (const config::Export& rules : config.exports) {
    if (next.contains(rules.path)) continue;
    const config::Storage storage = config.storage_of(rules.path);
    const auto old = served_.find(rules.path);
    // What takes the place of a plain export's directory is served only after a reload.
    const bool stays = cause == Cause::kMounts && storage.mount_point.empty() &&
                       old != served_.end() && old->second.local.files;
    next[rules.path] = stays ? old->second : open(rules.path, storage, cause == Cause::kMounts);
  }
  if (std::ranges::any_of(config.exports, &config::Export::crossmnt))
    add_inner_mounts(config, next);
  return next;
}

/// A directory that is served already stays open, with all that it has learnt of its files.
NfsExports::Directory NfsExports::open(const std::string& path, const config::Storage& storage,
                                       bool may_fail) const {
  const auto absent = [&](std::string why) { return Directory{{}, storage, std::move(why)}; };
  const bool needs_mount = !storage.mount_point.empty();
  const std::string unmounted = "nothing is mounted on " + in_quotes(storage.mount_point);
  if (needs_mount && !has_file_system_mounted(storage.mount_point)) return absent(unmounted);
  if (const auto old = served_.find(path); old != served_.end()) {
    const Directory& known = old->second;
    if (known.local.files && known.storage.stable_inodes == storage.stable_inodes &&
        known.storage.shared == storage.shared && !known.local.files->is_replaced()) {
      return {known.local, storage};
    }
  }
  if (std::string why = config::why_missing(path); !why.empty()) return absent(std::move(why));
  try {
    const Directory opened{storage_.open(path, {storage.stable_inodes, storage.shared}), storage};
    // It may have been unmounted meanwhile, and this be what lay beneath.
    return needs_mount && !has_file_system_mounted(storage.mount_point) ? absent(unmounted)
                                                                        : opened;
  } catch (const std::runtime_error& error) {
    if (!may_fail) throw;
    return absent(error.what());
  }
}

/// The nearest export above a mount point decides.
void NfsExports::add_inner_mounts(const config::Config& config, Directories& directories) const {
  Directories inner;
  for (const std::string& place : nfs::LocalStorage::mount_points()) {
    const std::string* outer = nullptr;
    std::string top;
    for (const auto& [path, directory] : directories) {
      const std::string& real = directory.local.files ? directory.local.real_path : path;
      if (!is_at_or_below(place, real) || real.size() <= top.size()) continue;
      outer = &path;
      top = real;
    }
    if (outer == nullptr || place == top || !directories.at(*outer).local.files ||
        !has_rule(config, *outer, &config::Export::crossmnt, true)) {
      continue;
    }
    const std::string path = *outer / std::filesystem::path(place).lexically_relative(top);
    if (directories.contains(path)) continue;
    (inner[path] = open(path, {}, true)).outer = *outer;
  }
  directories.merge(inner);
}

std::function<void()> NfsExports::prepare(const config::Config& config, Directories next) {
  std::vector<nfs::Export> exports;
  const auto add = [&](config::Export rules, const std::string& path, const Directory& directory) {
    rules.path = path;
    exports.push_back({.rules = std::move(rules),
                       .files = directory.local.files,
                       .alias = directory.local.real_path,
                       .needs_crossmnt = !directory.outer.empty()});
    if (directory.local.files) return;
    exports.back().presence =
        directory.storage.mount_point.empty() ? nfs::Presence::kMissing : nfs::Presence::kAwaited;
  };
  std::multimap<std::string, std::string> inner_paths;
  for (const auto& [path, directory] : next) inner_paths.emplace(directory.outer, path);
  for (const config::Export& rules : config.exports) {
    add(rules, rules.path, next.at(rules.path));
    for (auto [inner, end] = inner_paths.equal_range(rules.path); inner != end; ++inner)
      add(rules, inner->second, next.at(inner->second));
  }
  log_changes(config, next);
  return [this, next = std::move(next), serve = service_.prepare(std::move(exports))]() mutable {
    serve();
    served_.swap(next);
  };
}

void NfsExports::log_changes(const config::Config& config, const Directories& next) const {
  for (const auto& [path, directory] : next) {
    const auto old = served_.find(path);
    const bool is_new = old == served_.end();
    if (!is_new && old->second.local.files == directory.local.files &&
        old->second.why_absent == directory.why_absent) {
      continue;
    }
    if (!directory.local.files) {
      log_(LogLevel::kWarning,
           fmt::format("{} is not served for now: {}", in_quotes(path), directory.why_absent));
    } else if (!is_new || !directory.outer.empty()) {
      log_(LogLevel::kInfo, fmt::format("{} is now served, from {}", in_quotes(path),
                                        directory.local.files->storage_name()));
    }
    if (directory.local.is_on_read_only_mount &&
        has_rule(config, path, &config::Export::read_only, false)) {
      log_(LogLevel::kWarning,
           fmt::format(
               "{} is on a read-only mount; under systemd, it needs ReadWritePaths= and a restart",
               in_quotes(path)));
    }
  }
}

void NfsExports::warn_of_nesting(const Directories& directories) const {
  for (const auto& [outer_path, outer] : directories) {
    for (const auto& [inner_path, inner] : directories) {
      if (&inner == &outer || !outer.local.files || !inner.outer.empty() ||
          inner.local.device != outer.local.device ||
          !is_at_or_below(inner.local.real_path, outer.local.real_path)) {
        continue;
      }
      log_(LogLevel::kWarning,
           fmt::format("{} can also be reached through {}, under that export's rules",
                       in_quotes(inner_path), in_quotes(outer_path)));
    }
  }
}

}  // namespace rdmarpc
