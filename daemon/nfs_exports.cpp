#include "daemon/nfs_exports.h"

#include <fmt/format.h>

#include "proto/text.h"

namespace rdmarpc {
namespace {

nfs::HandleKey load_key(const std::string& directory) try {
  return nfs::HandleKey::load(directory);
} catch (const std::system_error& error) {
  throw std::runtime_error(fmt::format("{}; --state-dir names another directory", error.what()));
}

}  // namespace

NfsExports::NfsExports(Server& server, const config::Config& config)
    : log_(server.logger()),
      key_(load_key(config.state_dir)),
      storage_(key_.file, log_),
      service_(server, key_) {
  prepare(config)();
  if (key_.is_exposed) {
    log_(LogLevel::kWarning,
         "other users can read handle-key in the state directory, and so forge file handles");
  }
}

std::function<void()> NfsExports::prepare(const config::Config& config) {
  Directories next;
  std::vector<nfs::Export> exports;
  for (const config::Export& rules : config.exports) {
    const nfs::LocalDirectory& directory = next[rules.path] = open(rules);
    exports.push_back({rules, directory.files, directory.real_path});
  }
  warn_of_nesting(next);
  return [this, next = std::move(next), serve = service_.prepare(std::move(exports))]() mutable {
    serve();
    served_.swap(next);
  };
}

/// A directory that is served already stays open, with all that it has learnt of its files.
nfs::LocalDirectory NfsExports::open(const config::Export& rules) const {
  const auto old = served_.find(rules.path);
  if (old != served_.end() && !old->second.files->is_replaced()) return old->second;
  nfs::LocalDirectory directory = storage_.open(rules.path);
  if (directory.is_on_read_only_mount && !rules.read_only) {
    log_(LogLevel::kWarning,
         fmt::format(
             "{} is on a read-only mount; under systemd, it needs ReadWritePaths= and a restart",
             in_quotes(rules.path)));
  }
  return directory;
}

void NfsExports::warn_of_nesting(const Directories& directories) const {
  for (const auto& [outer_path, outer] : directories) {
    const std::string top = outer.real_path == "/" ? "/" : outer.real_path + '/';
    for (const auto& [inner_path, inner] : directories) {
      if (&inner == &outer || inner.device != outer.device) continue;
      if (!(inner.real_path + '/').starts_with(top)) continue;
      log_(LogLevel::kWarning,
           fmt::format("{} can also be reached through {}, under that export's rules",
                       in_quotes(inner_path), in_quotes(outer_path)));
    }
  }
}

}  // namespace rdmarpc
