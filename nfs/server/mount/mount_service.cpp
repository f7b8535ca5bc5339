#include "nfs/server/mount/mount_service.h"

#include <fmt/format.h>
#include <mount3.rdmarpc.h>
#include <netdb.h>
#include <netinet/in.h>

#include <climits>
#include <deque>
#include <filesystem>
#include <future>
#include <set>

#include "nfs/protocol/nfs3_status.h"
#include "nfs/server/request_operation.h"
#include "proto/text.h"

namespace rdmarpc::nfs::server {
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

/// The caller's address, without its port.
std::string host_of(const Request& request) {
  std::array<char, NI_MAXHOST> host{};
  getnameinfo(&request.peer_address(), sizeof(sockaddr_in6), host.data(), host.size(), nullptr, 0,
              NI_NUMERICHOST);
  return host.data();
}

/// Mounts are rare, so a worker simply waits for a file system that answers later.
class WaitingLookUp final : public RequestOperation {
 public:
  using RequestOperation::RequestOperation;

  int run(FileSystem& files, const Name& name, LookUpResult& result) try {
    const int error = files.look_up(*this, name, result);
    return answer_.valid() ? answer_.get() : error;
  } catch (const std::future_error&) {
    return EIO;  // It has dropped the completion.
  }

  Completion later() override {
    std::promise<int> promise;
    answer_ = promise.get_future();
    return [promise = std::move(promise)](int error) mutable { promise.set_value(error); };
  }

 private:
  std::future<int> answer_;
};

class MountService final : public mount_program_3_server {
 public:
  MountService(std::shared_ptr<const CurrentExports> exports, Log log)
      : exports_(std::move(exports)), log_(std::move(log)) {}

  void mountproc3_mnt(const dirpath3& path, Responder<mountres3> responder) override {
    mountres3 results{};
    SignedHandle handle;
    int flavor = AUTH_SYS;
    if (const int error = mount(responder.request(), path, handle)) {
      results.status = to_mountstat3(error);
      responder.request().count_as_error();
    } else {
      results.mountres3_u.ok = {AsOpaque{{handle.data(), handle.size()}}, {1, &flavor}};
      const std::scoped_lock lock(mutex_);
      if (mounts_.size() < kMaxListedMounts) mounts_.emplace(host_of(responder.request()), path);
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
    const auto exports = exports_->get();
    for (const ServedExport& share : exports->all()) {
      if (!share.is_for(responder.request())) continue;
      groupnode3* clients = nullptr;
      for (const Network& range : share.rules.clients) {
        clients = &groups.emplace_back(groupnode3{c_text(range.text()), clients});
      }
      head = &nodes.emplace_back(exportnode3{c_text(share.rules.path), clients, head});
    }
    responder.reply(head);
  }

 private:
  static unsigned to_mountstat3(int error) {
    const nfsstat3 status = status_for(error);
    constexpr std::array kShared{NFS3ERR_PERM,   NFS3ERR_NOENT, NFS3ERR_ACCES,
                                 NFS3ERR_NOTDIR, NFS3ERR_INVAL, NFS3ERR_NAMETOOLONG};
    return std::ranges::count(kShared, status) > 0 ? status : NFS3ERR_IO;
  }

  [[nodiscard]] bool is_client(const Request& request) const {
    return std::ranges::any_of(exports_->get()->all(),
                               [&](const ServedExport& share) { return share.is_for(request); });
  }

  /// The nearest export above the path decides. From there, the caller walks as itself.
  /// Returns 0 or an errno value.
  [[nodiscard]] int mount(Request& request, const std::string& text, SignedHandle& handle) const {
    const std::filesystem::path path = std::filesystem::path(text).lexically_normal();
    const auto exports = exports_->get();
    const ServedExport* nearest = nullptr;
    std::vector<std::string> names;
    for (const ServedExport& share : exports->all()) {
      for (const std::string& top : {share.rules.path, share.alias}) {
        if (top.empty()) continue;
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
      return EACCES;
    }
    if (const int error = exports->admit(*nearest, request)) return error;
    if (nearest->files->is_replaced()) {
      log_(LogLevel::kError,
           fmt::format("{} is no longer the directory that was exported; reload the daemon",
                       in_quotes(nearest->rules.path)));
      return ENOENT;
    }
    WaitingLookUp look_up(request, exports);
    return walk(look_up, *nearest, names, handle);
  }

  static int walk(WaitingLookUp& look_up, const ServedExport& share,
                  const std::vector<std::string>& names, SignedHandle& handle) {
    look_up.enter(share.rules);
    FileId reached = share.files->root();
    for (const std::string& name : names) {
      if (name.size() > NAME_MAX) return ENAMETOOLONG;
      LookUpResult found;
      if (const int error = look_up.run(*share.files, {reached, name}, found)) return error;
      if (found.attributes.type != FileType::kDirectory) return ENOTDIR;
      reached = found.id;
    }
    handle = share.handles.encode(reached);
    return 0;
  }

  std::shared_ptr<const CurrentExports> exports_;
  Log log_;
  std::mutex mutex_;
  std::set<std::pair<std::string, std::string>> mounts_;  ///< Hosts and paths.
};

}  // namespace

void add_mount_service(Server& server, std::shared_ptr<const CurrentExports> exports) {
  const auto service = std::make_shared<MountService>(std::move(exports), server.logger());
  service->add_to(server, RunOn::kWorker);
  // Those handlers only refer to the service. This one owns it, for as long as the server has them.
  server.add_version(MOUNT_PROGRAM, MOUNT_V3, [service](Request request) {
    std::move(request).reject(Status::kProcUnavail);
  });
}

}  // namespace rdmarpc::nfs::server
