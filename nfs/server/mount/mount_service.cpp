#include "nfs/server/mount/mount_service.h"

#include <fmt/format.h>
#include <mount3.rdmarpc.h>

#include <filesystem>
#include <set>

#include "proto/text.h"

namespace rdmarpc::nfsd {
namespace {

/// The list is only advice, so further mounts just go unlisted.
constexpr std::size_t kMaxListedMounts = 1024;

char* c_text(const std::string& text) { return const_cast<char*>(text.c_str()); }

/// The names that lead from `top` to `path`, if it is below.
std::optional<std::vector<std::string>> names_below(const std::filesystem::path& top,
                                                    const std::filesystem::path& path) {
  const std::filesystem::path relative = path.lexically_relative(top);
  if (relative.empty() || *relative.begin() == "..") return std::nullopt;
  std::vector<std::string> names;
  for (const std::filesystem::path& name : relative) {
    if (!name.empty() && name != ".") names.push_back(name);
  }
  return names;
}

class MountService final : public mount_program_3_server {
 public:
  MountService(Shared& shared, Log log)
      : exports_(shared.exports), files_(shared.files), log_(std::move(log)) {}

  void mountproc3_mnt(const dirpath3& path, Responder<mountres3> responder) override {
    mountres3 results{};
    Handle handle;
    int flavor = AUTH_SYS;
    const nfsstat3 status =
        files_.run_with_room([&] { handle = mount(responder.request(), path); });
    if (status == NFS3_OK) {
      results.mountres3_u.ok = {AsOpaque{{handle.data(), handle.size()}}, {1, &flavor}};
      const std::scoped_lock lock(mutex_);
      if (mounts_.size() < kMaxListedMounts) {
        if_possible([&] { mounts_.emplace(host_of(responder.request()), path); });
      }
    } else {
      results.status = to_mountstat3(status);
      responder.request().count_as_error();
    }
    responder.reply(results);
  }

  void mountproc3_dump(Responder<mountlist3> responder) override {
    const std::scoped_lock lock(mutex_);
    std::deque<mountbody3> bodies;
    mountlist3 head = nullptr;
    std::size_t used = 4;
    for (const auto& [host, path] : mounts_) {
      used += 12 + xdr_padded(host.size()) + xdr_padded(path.size());
      if (used > responder.request().room() || !is_client(responder.request())) break;
      head = &bodies.emplace_back(mountbody3{c_text(host), c_text(path), head});
    }
    responder.reply(head);
  }

  void mountproc3_umnt(const dirpath3& path, Responder<Void> responder) override {
    const std::scoped_lock lock(mutex_);
    mounts_.erase({host_of(responder.request()), path});
    responder.reply();
  }

  void mountproc3_umntall(Responder<Void> responder) override {
    const std::string host = host_of(responder.request());
    const std::scoped_lock lock(mutex_);
    std::erase_if(mounts_, [&](const auto& entry) { return entry.first == host; });
    responder.reply();
  }

  /// Only those that admit the caller's address.
  void mountproc3_export(Responder<exports3> responder) override {
    std::deque<exportnode3> nodes;
    std::deque<groupnode3> groups;
    exports3 head = nullptr;
    const auto exports = exports_.get();
    for (const Export& share : exports->all()) {
      if (share.admits(responder.request()) == NFS3ERR_ACCES) continue;
      groupnode3* clients = nullptr;
      for (const config::Network& range : share.rules.clients) {
        clients = &groups.emplace_back(groupnode3{c_text(range.text()), clients});
      }
      head = &nodes.emplace_back(exportnode3{c_text(share.rules.path), clients, head});
    }
    responder.reply(head);
  }

 private:
  static unsigned to_mountstat3(nfsstat3 status) {
    constexpr std::array kShared{NFS3ERR_PERM,   NFS3ERR_NOENT, NFS3ERR_ACCES,
                                 NFS3ERR_NOTDIR, NFS3ERR_INVAL, NFS3ERR_NAMETOOLONG};
    return std::ranges::count(kShared, status) > 0 ? status : NFS3ERR_IO;
  }

  [[nodiscard]] bool is_client(const Request& request) const {
    return std::ranges::any_of(exports_.get()->all(), [&](const Export& share) {
      return share.admits(request) != NFS3ERR_ACCES;
    });
  }

  /// The nearest export above the path decides. From there, the caller walks as itself.
  [[nodiscard]] Handle mount(const Request& request, const std::string& text) const {
    const std::filesystem::path path = std::filesystem::path(text).lexically_normal();
    const auto exports = exports_.get();
    const Export* nearest = nullptr;
    std::vector<std::string> names;
    for (const Export& share : exports->all()) {
      for (const std::string& top : {share.rules.path, share.real_path}) {
        std::optional<std::vector<std::string>> below = names_below(top, path);
        if (!below || (nearest != nullptr && below->size() >= names.size())) continue;
        nearest = &share;
        names = std::move(*below);
      }
    }
    if (nearest == nullptr) {
      log_(LogLevel::kWarning,
           is_client(request)
               ? fmt::format("{}: refused {}: it is not exported", request.peer(), in_quotes(text))
               : fmt::format("{}: refused: the address is not among any export's clients "
                             "('clients', or --allow)",
                             request.peer()));
      throw Failure(NFS3ERR_ACCES);
    }
    exports->admit(*nearest, request);
    act_as(nearest->identity_of(request));
    Tree& tree = nearest->tree;
    if (nearest->is_replaced()) {
      log_(LogLevel::kError,
           fmt::format("{} is no longer the directory that was exported; reload the daemon",
                       in_quotes(nearest->rules.path)));
      throw Failure(NFS3ERR_NOENT);
    }
    std::optional<Node> node;
    for (const std::string& name : names) {
      node = tree.child(node ? *node : tree.root(), name);
      require(node->is(S_IFDIR), NFS3ERR_NOTDIR);
    }
    return tree.handle_of(node ? *node : tree.root());
  }

  const CurrentExports& exports_;
  OpenFiles& files_;
  Log log_;
  std::mutex mutex_;
  std::set<std::pair<std::string, std::string>> mounts_;  ///< Hosts and paths.
};

}  // namespace

std::shared_ptr<void> add_mount_service(Server& server, Shared& shared, Log log) {
  auto service = std::make_shared<MountService>(shared, std::move(log));
  service->add_to(server, RunOn::kWorker);
  return service;
}

}  // namespace rdmarpc::nfsd
