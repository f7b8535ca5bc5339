#include "daemon/nfs_exports.h"

#include <fmt/format.h>

#include <filesystem>

#include "proto/text.h"

namespace rdmarpc {
namespace {

/// For one directory's file system to answer.
constexpr std::chrono::seconds kPatience{3};

nfs::HandleKey load_key(const std::string& directory) try {
  return nfs::HandleKey::load(directory);
} catch (const std::system_error& error) {
  throw std::runtime_error(fmt::format("{}; --state-dir names another directory", error.what()));
}

nfs::ServiceOptions options_of(const config::Config& config) {
  return {config.nfs3, config.nfs4, std::chrono::ceil<std::chrono::seconds>(config.lease),
          config.state_dir, fmt::format("{}", fmt::join(config.listen, " "))};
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
      opener_({key_.file, server.logger()}, config.state_dir),
      service_(server, key_, {}, options_of(config)) {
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
    return std::tie(each.first, each.second.local.files, each.second.why_absent,
                    each.second.is_silent);
  };
  if (!std::ranges::equal(next, served_, {}, state_of, state_of))
    prepare(config, std::move(next))();
}

bool NfsExports::awaits_directory() const {
  return std::ranges::any_of(served_, [](const auto& each) {
    return each.second.is_silent || (!each.second.local.files && each.second.outer.empty());
  });
}

ExportDirectory NfsExports::served_at(const std::string& path) const {
  return served_.contains(path) ? served_.at(path) : ExportDirectory();
}

NfsExports::Directories NfsExports::open_all(const config::Config& config, Cause cause) {
  Directories next;
  for (const config::Export& rules : config.exports) {
    if (next.contains(rules.path)) continue;
    const config::Storage storage = config.storage_of(rules.path);
    const ExportDirectory served = served_at(rules.path);
    ExportDirectory& directory = next[rules.path];
    if (cause == Cause::kConfiguration) {
      directory = opener_.open(rules.path, {storage}, served, kPatience);
      if (directory.is_refused) throw std::runtime_error(directory.why_absent);
    } else if (served.local.files && storage.mount_point.empty() && !served.is_silent) {
      directory = served;  // What takes a plain export's place is served only after a reload.
    } else {
      directory = opener_.open(rules.path, {storage, served.place}, served, kPatience);
    }
  }
  if (std::ranges::any_of(config.exports, &config::Export::crossmnt))
    add_inner_mounts(config, next);
  return next;
}

/// The nearest export above a mount point decides.
void NfsExports::add_inner_mounts(const config::Config& config, Directories& directories) {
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
    inner[path] = opener_.open(path, {.place = place, .outer = *outer}, served_at(path), kPatience);
  }
  directories.merge(inner);
}

std::function<void()> NfsExports::prepare(const config::Config& config, Directories next) {
  std::vector<nfs::Export> exports;
  const auto add = [&](config::Export rules, const std::string& path,
                       const ExportDirectory& found) {
    nfs::Presence presence = nfs::Presence::kPresent;
    if (!found.local.files) {
      const bool may_come = found.is_silent || !found.storage.mount_point.empty();
      if (!may_come && !found.outer.empty()) return;
      presence = may_come ? nfs::Presence::kAwaited : nfs::Presence::kMissing;
    }
    rules.path = path;
    exports.push_back({std::move(rules), found.local.files, found.local.real_path, presence,
                       !found.outer.empty(), found.local.disk, found.salt});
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
  for (const auto& [path, directory] : served_) {
    if (!directory.outer.empty() && directory.local.files && !next.contains(path))
      log_(LogLevel::kInfo, fmt::format("{} is no longer served", in_quotes(path)));
  }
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
