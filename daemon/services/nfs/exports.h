#pragma once

#include <functional>
#include <list>

#include <rdmarpc/server.h>

#include "config/config.h"
#include "daemon/services/nfs/identity.h"
#include "daemon/services/nfs/tree.h"

namespace rdmarpc::nfsd {

/// For any thread.
using Log = std::function<void(LogLevel, std::string_view)>;

struct Export {
  Export(config::Export given, const State& state);

  [[nodiscard]] std::uint32_t id() const { return tree.handles().export_id(); }
  /// NFS3_OK if the rules let the caller in.
  [[nodiscard]] nfsstat3 admits(const Request& request) const;
  /// After squashing.
  [[nodiscard]] Identity identity_of(const Request& request) const;

  config::Export rules;
  std::string real_path;  ///< Without symbolic links. It can be mounted by this too.
  mutable Tree tree;
};

/// For any thread.
class Exports {
 public:
  /// Throws std::runtime_error.
  Exports(const config::Config& config, Log log);

  [[nodiscard]] const std::list<Export>& all() const { return all_; }
  [[nodiscard]] const Export* find(std::uint32_t id) const;
  /// Throws Failure, and logs the reason, unless the export admits the caller.
  void admit(const Export& share, const Request& request) const;

 private:
  void add(const config::Export& rules, const State& state);

  Log log_;
  std::list<Export> all_;
};

/// The caller's address, without its port.
std::string host_of(const Request& request);

}  // namespace rdmarpc::nfsd
