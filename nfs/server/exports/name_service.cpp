#include "nfs/server/exports/name_service.h"

#include <fnmatch.h>
#include <grp.h>
#include <netdb.h>
#include <pwd.h>

#include <algorithm>
#include <climits>

namespace rdmarpc::nfs::server {
namespace {

/// Of getaddrinfo()'s and getnameinfo()'s results, these say nothing about the name.
bool is_outage(int result) {
  return result == EAI_AGAIN || result == EAI_FAIL || result == EAI_MEMORY || result == EAI_SYSTEM;
}

std::optional<std::vector<Address>> look_up_addresses(const std::string& name, int flags = 0) {
  addrinfo hints{};
  hints.ai_flags = flags;
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* first = nullptr;
  if (is_outage(getaddrinfo(name.c_str(), nullptr, &hints, &first))) return std::nullopt;
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(first, freeaddrinfo);
  std::vector<Address> addresses;
  for (const addrinfo* each = first; each != nullptr; each = each->ai_next)
    addresses.emplace_back(*each->ai_addr);
  return addresses;
}

std::optional<std::string> look_up_name(const sockaddr& peer) {
  std::array<char, NI_MAXHOST> name{};
  const int result =
      getnameinfo(&peer, sizeof(sockaddr_in6), name.data(), name.size(), nullptr, 0, NI_NAMEREQD);
  if (is_outage(result)) return std::nullopt;
  // Whoever owns an address can name it after itself, and that would "resolve back".
  const bool is_name =
      result == 0 && look_up_addresses(name.data(), AI_NUMERICHOST) == std::vector<Address>();
  return is_name ? name.data() : "";
}

std::optional<Groups> look_up_groups(std::uint32_t uid) {
  constexpr std::size_t kEntryBytes = 65536;
  std::vector<char> strings(kEntryBytes);
  passwd entry{};
  passwd* user = nullptr;
  const int error = getpwuid_r(uid, &entry, strings.data(), strings.size(), &user);
  if (error != 0 && error != ENOENT && error != ESRCH) return std::nullopt;
  std::vector<gid_t> groups(user != nullptr ? NGROUPS_MAX : 0);
  int count = static_cast<int>(groups.size());
  if (user != nullptr) getgrouplist(user->pw_name, user->pw_gid, groups.data(), &count);
  return std::make_shared<const std::vector<std::uint32_t>>(
      groups.begin(), groups.begin() + std::min<std::ptrdiff_t>(count, std::ssize(groups)));
}

bool lists_host(const std::string& netgroup, const std::string& host) {
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  // NOLINTNEXTLINE(*-mt-unsafe): hence the lock.
  return innetgr(netgroup.c_str(), host.c_str(), nullptr, nullptr) != 0;
}

}  // namespace

std::optional<bool> NameService::matches(const HostPattern& pattern, const sockaddr& peer) {
  using enum HostPattern::Kind;
  if (pattern.kind() == kAnyone) return true;
  if (pattern.kind() == kName) return resolves_to(pattern.text(), peer);
  if (pattern.kind() == kNetgroup) return is_in_netgroup(pattern.text().substr(1), peer);
  const std::optional<std::string> name = name_of(peer);
  if (!name) return std::nullopt;
  return !name->empty() && fnmatch(pattern.text().c_str(), name->c_str(), FNM_CASEFOLD) == 0;
}

std::optional<bool> NameService::resolves_to(const std::string& name, const sockaddr& peer) {
  const auto addresses = addresses_.get(name, true, [&] { return look_up_addresses(name); });
  if (!addresses) return std::nullopt;
  return std::ranges::count(*addresses, Address(peer)) > 0;
}

std::optional<std::string> NameService::name_of(const sockaddr& peer) {
  std::optional<std::string> name =
      names_.get(Address(peer), true, [&] { return look_up_name(peer); });
  if (!name || name->empty()) return name;
  const std::optional<bool> is_confirmed = resolves_to(*name, peer);
  if (!is_confirmed) return std::nullopt;
  return *is_confirmed ? *name : "";
}

std::optional<bool> NameService::is_in_netgroup(const std::string& group, const sockaddr& peer) {
  if (lists_host(group, Address(peer).text())) return true;
  const std::optional<std::string> name = name_of(peer);
  if (!name) return std::nullopt;
  if (name->empty()) return false;
  if (lists_host(group, *name)) return true;
  // Netgroups often leave out the domain. A host of that name in another domain must not pass.
  const std::string short_name = name->substr(0, name->find('.'));
  return lists_host(group, short_name) ? resolves_to(short_name, peer) : false;
}

std::optional<Groups> NameService::groups_of(std::uint32_t uid, bool may_wait) {
  return groups_.get(uid, may_wait, [&] { return look_up_groups(uid); });
}

}  // namespace rdmarpc::nfs::server
