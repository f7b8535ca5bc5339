#include "nfs/server/exports/exports.h"

#include <fmt/format.h>
#include <netinet/in.h>
#include <sodium.h>

#include "proto/text.h"

namespace rdmarpc::nfs::server {

ServedExport::ServedExport(const Export& first, std::vector<ExportRules> rules,
                           const HandleKey& key)
    : path(first.rules.path),
      real_path(first.alias.empty() ? path : first.alias),
      disk(std::hash<std::string>()(first.disk.empty() ? "export " + path : first.disk)),
      presence(first.presence),
      needs_crossmnt(first.needs_crossmnt),
      files(presence == Presence::kPresent ? first.files : nullptr),
      clients(std::move(rules)),
      handles(key, path, files ? files->root() : FileId(), first.salt) {}

std::string ServedExport::describe() const {
  const std::string storage = files ? files->storage_name() : "";
  return storage.empty() ? in_quotes(path) : fmt::format("{} on {}", in_quotes(path), storage);
}

Exports::Exports(const std::vector<Export>& exports, const HandleKey& key, Log log,
                 const Exports* earlier)
    : log_(std::move(log)),
      names_(earlier != nullptr ? earlier->names_ : std::make_shared<NameService>()) {
  names_->expire();
  std::map<std::string, std::vector<const Export*>> by_path;
  for (const Export& given : exports) by_path[given.rules.path].push_back(&given);
  for (const Export& first : exports) {
    const std::string& path = first.rules.path;
    if (by_path[path].front() != &first) continue;
    const auto refuse = [&](std::string_view why) {
      throw std::runtime_error(fmt::format("cannot export {}: {}", in_quotes(path), why));
    };
    if (!first.files && first.presence == Presence::kPresent) refuse("it has no file system");
    if (!path.starts_with('/')) refuse("its path must start with '/'");
    std::vector<ExportRules> rules;
    for (const Export* const same : by_path[path]) {
      if (same->files != first.files) refuse("it has two file systems");
      rules.push_back(same->rules);
    }
    ServedExport& added = all_.emplace_back(first, std::move(rules), key);
    if (!by_id_.emplace(added.id(), &added).second) {
      refuse("its id in file handles is another export's; give it another path");
    }
    const ServedExport* const before = earlier != nullptr ? earlier->find(added.id()) : nullptr;
    added.usage = before != nullptr ? before->usage : std::make_shared<Usage>();
  }
}

const ServedExport* Exports::find(std::uint32_t id) const {
  const auto found = by_id_.find(id);
  return found != by_id_.end() ? found->second : nullptr;
}

const ServedExport* Exports::find_at(const std::string& real_path) const {
  const auto found = std::ranges::find(all_, real_path, &ServedExport::real_path);
  return found != all_.end() ? &*found : nullptr;
}

Admission Exports::check(const ServedExport& share, const Request& request, bool may_wait) const {
  const sockaddr& peer = request.peer_address();
  const std::optional<const ExportRules*> chosen = share.clients.choose(peer, *names_, may_wait);
  if (!chosen) return {.error = EAGAIN};
  const ExportRules* const rules = *chosen;
  if (rules == nullptr || (share.needs_crossmnt && !rules->crossmnt)) return {.error = EACCES};
  const unsigned port = ntohs(reinterpret_cast<const sockaddr_in&>(peer).sin_port);
  if (rules->privileged_port && request.could_choose_port() && port >= IPPORT_RESERVED) {
    return {.error = EPERM};
  }
  return {rules};
}

Admission Exports::admit(const ServedExport& share, const Request& request, bool may_wait) const {
  const Admission admission = check(share, request, may_wait);
  if (admission.error == 0 || (admission.error == EAGAIN && !may_wait)) return admission;
  std::string_view why = "the address is not among its clients ('clients', or --allow)";
  if (share.needs_crossmnt) why = "it is another file system, and the address lacks 'crossmnt'";
  if (admission.error == EPERM) why = "the export needs a port below 1024";
  if (admission.error == EAGAIN) why = "its clients have names, and the resolver does not answer";
  log_(LogLevel::kWarning,
       fmt::format("{}: refused {}: {}", request.peer(), in_quotes(share.path), why));
  return admission;
}

CurrentExports::CurrentExports(HandleKey key, Log log)
    : key_(std::move(key)), log_(std::move(log)) {
  if (sodium_init() < 0) throw std::runtime_error("cannot initialise libsodium");
  randombytes_buf(&start_, sizeof start_);
}

}  // namespace rdmarpc::nfs::server
