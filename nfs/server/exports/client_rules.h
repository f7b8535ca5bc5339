#pragma once

#include "nfs/server/exports/name_service.h"

namespace rdmarpc::nfs::server {

/// One export's rules, and which of them is for a caller. For any thread.
class ClientRules {
 public:
  explicit ClientRules(std::vector<ExportRules> rules);

  [[nodiscard]] const std::vector<ExportRules>& all() const { return rules_; }
  /// Null if none is. Nothing if that depends on a name that cannot be looked up now: a less
  /// specific rule might give more than was meant.
  [[nodiscard]] std::optional<const ExportRules*> choose(const sockaddr& peer, NameService& names,
                                                         bool may_wait) const;

 private:
  /// It has either a range or a pattern.
  struct Client {
    const ExportRules* rules = nullptr;
    const Network* range = nullptr;
    const HostPattern* pattern = nullptr;

    /// The lowest is the most specific.
    [[nodiscard]] std::pair<int, int> rank() const;
  };

  [[nodiscard]] std::optional<const ExportRules*> search(const sockaddr& peer,
                                                         NameService& names) const;

  std::vector<ExportRules> rules_;
  std::vector<Client> clients_;  ///< By rank.
  bool needs_names_ = false;
  mutable LookupCache<Address, const ExportRules*> chosen_;
};

}  // namespace rdmarpc::nfs::server
