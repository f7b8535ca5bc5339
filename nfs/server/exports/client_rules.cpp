#include "nfs/server/exports/client_rules.h"

#include <algorithm>

namespace rdmarpc::nfs::server {

ClientRules::ClientRules(std::vector<ExportRules> rules) : rules_(std::move(rules)) {
  for (const ExportRules& each : rules_) {
    for (const Network& range : each.clients) clients_.push_back({&each, &range, nullptr});
    for (const HostPattern& pattern : each.hosts) {
      clients_.push_back({&each, nullptr, &pattern});
      needs_names_ = needs_names_ || pattern.kind() != HostPattern::Kind::kAnyone;
    }
  }
  std::ranges::sort(clients_, {},
                    [](const Client& client) { return std::pair(client.rank(), client.rules); });
}

std::pair<int, int> ClientRules::Client::rank() const {
  enum Class : std::uint8_t { kAddress, kName, kRange, kWildcard, kNetgroup, kAnyone };
  if (range != nullptr) {
    return {range->host_bits() == 0 ? kAddress : kRange, static_cast<int>(range->host_bits())};
  }
  switch (pattern->kind()) {
    case HostPattern::Kind::kName:
      return {kName, 0};
    case HostPattern::Kind::kWildcard:
      return {kWildcard, -static_cast<int>(pattern->text().size())};
    case HostPattern::Kind::kNetgroup:
      return {kNetgroup, 0};
    case HostPattern::Kind::kAnyone:
      break;
  }
  return {kAnyone, 0};
}

std::optional<const ExportRules*> ClientRules::choose(const sockaddr& peer, NameService& names,
                                                      bool may_wait) const {
  if (!needs_names_) return search(peer, names);
  return chosen_.get(Address(peer), may_wait, [&] { return search(peer, names); });
}

std::optional<const ExportRules*> ClientRules::search(const sockaddr& peer,
                                                      NameService& names) const {
  const ExportRules* in_doubt = nullptr;  // A match for the same rules settles the doubt.
  for (const Client& client : clients_) {
    const std::optional<bool> matches = client.range != nullptr
                                            ? client.range->contains(peer)
                                            : names.matches(*client.pattern, peer);
    if (matches == false) continue;
    if (in_doubt != nullptr && in_doubt != client.rules) return std::nullopt;
    if (matches.has_value()) return client.rules;
    in_doubt = client.rules;
  }
  if (in_doubt != nullptr) return std::nullopt;
  return nullptr;
}

}  // namespace rdmarpc::nfs::server
