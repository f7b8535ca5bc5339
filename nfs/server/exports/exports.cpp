#include "nfs/server/exports/exports.h"

#include <fmt/format.h>
#include <netinet/in.h>
#include <sodium.h>

#include "proto/text.h"
#include "transport/loop/out_of_memory.h"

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

std::string ServedExport::describe_file(Bytes handle, std::string_view name) const {
  const std::optional<FileId> file = handles.decode(handle);
  if (!file || !files) return "an unknown file";
  const bool is_root = *file == files->root();
  std::string below = is_root ? "" : files->path_of(*file);
  const bool is_known = is_root || !below.empty();
  if (!name.empty()) below.append(below.empty() ? "" : "/").append(name);
  if (is_known) return in_quotes(below.empty() ? "." : below);
  return fmt::format("{}inode {}", below.empty() ? "" : in_quotes(below) + " in ", file->number);
}

std::string describe_caller(const Request& request) {
  const AuthSys* const claimed = request.auth_sys();
  return fmt::format(
      "{} at {}", claimed != nullptr ? fmt::format("user {}", claimed->uid) : "an anonymous user",
      Address(request.peer_address()).text());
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
    if (added.files) by_root_number_.emplace(added.files->root().number, &added);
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

const ServedExport* Exports::find_inner(const ServedExport& outer, const FileId& root) const {
  for (auto [each, end] = by_root_number_.equal_range(root.number); each != end; ++each) {
    const ServedExport& inner = *each->second;
    const bool is_below =
        inner.real_path.starts_with(outer.real_path == "/" ? "/" : outer.real_path + '/');
    if (is_below && inner.disk == outer.disk && inner.files->root() == root) return &inner;
  }
  return nullptr;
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

bool Exports::has_client(const Request& request) const {
  return std::ranges::any_of(all_, [&](const ServedExport& share) {
    return check(share, request, true).admits_address();
  });
}

int Exports::admit_to_any(const Request& request) const {
  bool is_in_doubt = false;
  for (const ServedExport& share : all_) {
    const Admission admission = check(share, request, true);
    if (admission.admits_address()) return 0;
    is_in_doubt = is_in_doubt || admission.error == EAGAIN;
  }
  log_(LogLevel::kWarning,
       fmt::format("{}: refused: {}", request.peer(),
                   is_in_doubt
                       ? "exports have clients by name, and the resolver does not answer"
                       : "the address is not among any export's clients ('clients', or --allow)"));
  return is_in_doubt ? EAGAIN : EACCES;
}

bool Exports::finds_replaced(const ServedExport& share) const {
  share.is_replaced = share.files->is_replaced();
  if (!share.is_replaced) return false;
  log_(LogLevel::kError, fmt::format("{} is no longer the directory that was exported. If what is "
                                     "there now is right, reload the daemon",
                                     in_quotes(share.path)));
  return true;
}

void Exports::note_full(const ServedExport& share, int error,
                        const std::function<std::string()>& summary) const {
  if (!share.usage->note_full()) return;
  transport::had_memory([&] {
    log_(LogLevel::kError,
         fmt::format("{}: {}", error == ENOSPC ? "a disk is full" : "a quota is used up",
                     summary()));
  });
}

CurrentExports::CurrentExports(HandleKey key, Log log)
    : key_(std::move(key)), log_(std::move(log)) {
  if (sodium_init() < 0) throw std::runtime_error("cannot initialise libsodium");
  randombytes_buf(&start_, sizeof start_);
}

}  // namespace rdmarpc::nfs::server
