#pragma once

#include <functional>
#include <list>

#include <rdmarpc/server.h>

#include "config/config.h"
#include "nfs/fs/posix/identity.h"
#include "nfs/fs/posix/tree.h"

namespace rdmarpc::nfsd {

/// For any thread.
using Log = std::function<void(LogLevel, std::string_view)>;

struct Export {
  Export(config::Export given, std::shared_ptr<Tree> opened);

  [[nodiscard]] std::uint32_t id() const { return tree.handles().export_id(); }
  /// Its path now leads to another directory, or to none.
  [[nodiscard]] bool is_replaced() const;
  /// NFS3_OK if the rules let the caller in.
  [[nodiscard]] nfsstat3 admits(const Request& request) const;
  /// After squashing.
  [[nodiscard]] Identity identity_of(const Request& request) const;

  config::Export rules;
  std::shared_ptr<Tree> shared_tree;  ///< With the same export before a reload.
  Tree& tree = *shared_tree;
  std::string real_path =
      tree.root().location();  ///< Without symbolic links. It can be mounted by this too.
};

/// One configuration's. For any thread.
class Exports {
 public:
  /// Throws std::runtime_error.
  Exports(const config::Config& config, const State& state, const Exports* before, Log log);

  [[nodiscard]] const std::list<Export>& all() const { return all_; }
  [[nodiscard]] const Export* find(std::uint32_t id) const;
  /// Throws Failure, and logs the reason, unless the export admits the caller.
  void admit(const Export& share, const Request& request) const;

 private:
  void add(const config::Export& rules, const State& state, const Exports* before);
  void warn_of_nesting() const;

  Log log_;
  std::list<Export> all_;
};

/// The exports in force. A call keeps those that it began with. For any thread.
class CurrentExports {
 public:
  /// Both throw std::runtime_error.
  CurrentExports(const config::Config& config, Log log);
  [[nodiscard]] std::shared_ptr<const Exports> prepare(const config::Config& config) const;

  void set(std::shared_ptr<const Exports> next) {
    const std::scoped_lock lock(mutex_);
    exports_.swap(next);
  }

  [[nodiscard]] std::shared_ptr<const Exports> get() const {
    const std::scoped_lock lock(mutex_);
    return exports_;
  }

 private:
  Log log_;
  State state_;
  mutable std::mutex mutex_;
  std::shared_ptr<const Exports> exports_;
};

/// The caller's address, without its port.
std::string host_of(const Request& request);

}  // namespace rdmarpc::nfsd
