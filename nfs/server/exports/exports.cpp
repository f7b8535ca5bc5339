#include "nfs/server/exports/exports.h"

#include <fmt/format.h>
#include <netinet/in.h>
#include <sodium.h>

#include "proto/text.h"

namespace rdmarpc::nfs::server {

Credentials Caller::squash(const Request& request, const ExportRules& rules) {
  const AuthSys* const claimed = request.auth_sys();
  if (claimed == nullptr || rules.squash == Squash::kAll) {
    return {rules.anonymous_uid, rules.anonymous_gid};
  }
  const auto squashed = [&](std::uint32_t id, std::uint32_t anonymous) {
    return id == UINT32_MAX || (id == 0 && rules.squash == Squash::kRoot) ? anonymous : id;
  };
  groups_.clear();
  for (const std::uint32_t group : claimed->gids) {
    groups_.push_back(squashed(group, rules.anonymous_gid));
  }
  return {squashed(claimed->uid, rules.anonymous_uid),
          squashed(claimed->gid, rules.anonymous_gid),
          {groups_.data(), groups_.size()}};
}

bool ServedExport::is_for(const Request& request) const {
  const sockaddr& peer = request.peer_address();
  return std::ranges::any_of(rules.clients,
                             [&](const Network& range) { return range.contains(peer); });
}

Exports::Exports(std::vector<Export> exports, const HandleKey& key, Log log)
    : log_(std::move(log)) {
  for (Export& given : exports) {
    const std::string path = given.rules.path;
    const auto refuse = [&](std::string_view why) {
      throw std::runtime_error(fmt::format("cannot export {}: {}", in_quotes(path), why));
    };
    if (!given.files) refuse("it has no file system");
    if (!path.starts_with('/')) refuse("its path must start with '/'");
    const ServedExport& added = all_.emplace_back(std::move(given), key);
    if (find(added.id()) != &added) {
      refuse("its id in file handles is another export's; give it another path");
    }
  }
}

const ServedExport* Exports::find(std::uint32_t id) const {
  const auto found = std::ranges::find(all_, id, &ServedExport::id);
  return found != all_.end() ? &*found : nullptr;
}

int Exports::admit(const ServedExport& share, const Request& request) const {
  const auto refuse = [&](int error, std::string_view why) {
    log_(LogLevel::kWarning,
         fmt::format("{}: refused {}: {}", request.peer(), in_quotes(share.rules.path), why));
    return error;
  };
  if (!share.is_for(request)) {
    return refuse(EACCES, "the address is not among its clients ('clients', or --allow)");
  }
  const unsigned port =
      ntohs(reinterpret_cast<const sockaddr_in&>(request.peer_address()).sin_port);
  if (share.rules.privileged_port && request.could_choose_port() && port >= IPPORT_RESERVED) {
    return refuse(EPERM, "the export needs a port below 1024");
  }
  return 0;
}

CurrentExports::CurrentExports(HandleKey key, Log log)
    : key_(std::move(key)), log_(std::move(log)) {
  if (sodium_init() < 0) throw std::runtime_error("cannot initialise libsodium");
  randombytes_buf(&start_, sizeof start_);
}

}  // namespace rdmarpc::nfs::server
