#include "nfs/server/exports/exports.h"

#include <fmt/format.h>
#include <netdb.h>
#include <netinet/in.h>
#include <sys/statvfs.h>

#include "proto/text.h"

namespace rdmarpc::nfsd {

Export::Export(config::Export given, std::shared_ptr<Tree> opened)
    : rules(std::move(given)), shared_tree(std::move(opened)) {}

bool Export::is_replaced() const {
  const Elevated elevated;
  Descriptor now(open(rules.path.c_str(), O_PATH | O_CLOEXEC));
  return now ? !Node(std::move(now)).same_as(tree.root()) : errno == ENOENT;
}

nfsstat3 Export::admits(const Request& request) const {
  const sockaddr& peer = request.peer_address();
  if (std::ranges::none_of(rules.clients,
                           [&](const auto& range) { return range.contains(peer); })) {
    return NFS3ERR_ACCES;
  }
  // On RDMA, Linux's client does not choose its port.
  const unsigned port = ntohs(reinterpret_cast<const sockaddr_in&>(peer).sin_port);
  return rules.privileged_port && !request.over_rdma() && port >= IPPORT_RESERVED ? NFS3ERR_PERM
                                                                                  : NFS3_OK;
}

Identity Export::identity_of(const Request& request) const {
  const AuthSys* const claimed = request.auth_sys();
  if (claimed == nullptr || rules.squash == config::Squash::kAll) {
    return {rules.anonymous_uid, rules.anonymous_gid};
  }
  const auto squash = [&](std::uint32_t id, std::uint32_t anonymous) {
    return id == UINT32_MAX || (id == 0 && rules.squash == config::Squash::kRoot) ? anonymous : id;
  };
  Identity identity{squash(claimed->uid, rules.anonymous_uid),
                    squash(claimed->gid, rules.anonymous_gid)};
  for (const std::uint32_t group : claimed->gids) {
    identity.groups.push_back(squash(group, rules.anonymous_gid));
  }
  return identity;
}

Exports::Exports(const config::Config& config, const State& state, const Exports* before, Log log)
    : log_(std::move(log)) {
  for (const config::Export& rules : config.exports) {
    try {
      add(rules, state, before);
    } catch (const std::exception& error) {
      throw std::runtime_error(
          fmt::format("cannot export {}: {}", in_quotes(rules.path), error.what()));
    }
  }
  warn_of_nesting();
}

void Exports::warn_of_nesting() const {
  for (const Export& inner : all_) {
    for (const Export& outer : all_) {
      if (&inner == &outer || inner.tree.root().device() != outer.tree.root().device() ||
          !(inner.real_path + '/')
               .starts_with(outer.real_path == "/" ? "/" : outer.real_path + '/')) {
        continue;
      }
      log_(LogLevel::kWarning,
           fmt::format("{} can also be reached through {}, under that export's rules",
                       in_quotes(inner.rules.path), in_quotes(outer.rules.path)));
    }
  }
}

void Exports::add(const config::Export& rules, const State& state, const Exports* before) {
  if (before != nullptr) {
    for (const Export& old : before->all_) {
      if (old.rules.path != rules.path || old.is_replaced()) continue;
      all_.emplace_back(rules, old.shared_tree);
      return;
    }
  }
  const Export& added = all_.emplace_back(rules, std::make_shared<Tree>(rules.path, state));
  const Node& root = added.tree.root();
  if (added.tree.hides(root)) {
    throw std::runtime_error("it is the state directory, which holds a secret");
  }
  if (find(added.id()) != &added) {
    throw std::runtime_error("its id in file handles is another export's; give it another path");
  }
  if (!root.try_descend(".") && errno == ENOSYS) throw std::runtime_error("it needs Linux 5.8");
  if (struct statvfs disk{};
      !rules.read_only && fstatvfs(root.fd(), &disk) == 0 && (disk.f_flag & ST_RDONLY) != 0) {
    log_(LogLevel::kWarning,
         fmt::format(
             "{} is on a read-only mount; under systemd, it needs ReadWritePaths= and a restart",
             in_quotes(rules.path)));
  }
  if (added.tree.sees_replacement()) return;
  log_(LogLevel::kWarning,
       fmt::format("the file system of {} gives no handles or birth times, so a new file can "
                   "answer to the handle of a removed one",
                   in_quotes(rules.path)));
}

const Export* Exports::find(std::uint32_t id) const {
  const auto found = std::ranges::find(all_, id, &Export::id);
  return found != all_.end() ? &*found : nullptr;
}

void Exports::admit(const Export& share, const Request& request) const {
  const nfsstat3 status = share.admits(request);
  if (status == NFS3_OK) return;
  log_(LogLevel::kWarning,
       fmt::format("{}: refused {}: {}", request.peer(), in_quotes(share.rules.path),
                   status == NFS3ERR_PERM
                       ? "the export needs a port below 1024"
                       : "the address is not among its clients ('clients', or --allow)"));
  throw Failure(status);
}

CurrentExports::CurrentExports(const config::Config& config, Log log)
    : log_(std::move(log)), state_(load_state(config.state_dir)) {
  if (access("/proc/self/fd", F_OK) != 0) throw std::runtime_error("exports need /proc mounted");
  set(prepare(config));
  if (state_.is_exposed)
    log_(LogLevel::kWarning,
         "other users can read handle-key in the state directory, and so forge file handles");
  if (can_switch_users() && !can_pass_permissions()) {
    log_(LogLevel::kWarning,
         "without CAP_DAC_OVERRIDE, handles can go stale, and an owner cannot write a file that is "
         "read-only");
  }
  if (can_switch_users()) return;
  log_(LogLevel::kWarning,
       fmt::format("without CAP_SETUID and CAP_SETGID, every caller acts as this daemon's user "
                   "(uid {}), whoever it says it is",
                   geteuid()));
}

std::shared_ptr<const Exports> CurrentExports::prepare(const config::Config& config) const {
  return std::make_shared<const Exports>(config, state_, get().get(), log_);
}

std::string host_of(const Request& request) {
  std::array<char, NI_MAXHOST> host{};
  getnameinfo(&request.peer_address(), sizeof(sockaddr_in6), host.data(), host.size(), nullptr, 0,
              NI_NUMERICHOST);
  return host.data();
}

}  // namespace rdmarpc::nfsd
