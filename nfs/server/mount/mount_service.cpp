#include "nfs/server/mount/mount_service.h"

#include <fmt/format.h>
#include <mount3.rdmarpc.h>

#include <deque>
#include <set>

#include "nfs/protocol/nfs3_status.h"
#include "nfs/server/mount/resolve.h"
#include "proto/text.h"

namespace rdmarpc::nfs::server {
namespace {

/// The list is only advice, so further mounts just go unlisted.
constexpr std::size_t kMaxListedMounts = 1024;

char* c_text(const std::string& text) { return const_cast<char*>(text.c_str()); }

std::string host_of(const Request& request) { return Address(request.peer_address()).text(); }

/// A call that may wait for a disk or for the resolver, and so needs a place in a share.
template <typename Results, typename Answer>
class MountCall final : public Shares::Call {
 public:
  MountCall(Responder<Results> responder, std::string summary, Answer answer)
      : responder_(std::move(responder)),
        summary_(std::move(summary)),
        answer_(std::move(answer)) {}

  void run() override { answer_(responder_); }
  void turn_away() override {}  // MOUNT has no status for that, so it gets SYSTEM_ERR.
  [[nodiscard]] bool caller_is_gone() const override {
    return responder_.request().caller_is_gone();
  }
  [[nodiscard]] std::string describe() const override { return summary_; }

 private:
  mutable Responder<Results> responder_;
  std::string summary_;
  Answer answer_;
};

class MountService final : public mount_program_3_server {
 public:
  MountService(std::shared_ptr<const CurrentExports> exports, std::shared_ptr<Shares> shares)
      : exports_(std::move(exports)), shares_(std::move(shares)) {}

  void mountproc3_mnt(const dirpath3& path, Responder<mountres3> responder) override {
    const auto exports = exports_->get();
    const ServedExport* const share = export_above(*exports, path);
    const std::string what = fmt::format("the mount of {}{}", in_quotes(path),
                                         share != nullptr ? " in " + share->describe() : "");
    run_in_share(share, what, std::move(responder),
                 [this, exports, share, path = std::string(path)](Responder<mountres3>& caller) {
                   SignedHandle handle;
                   const int error = share != nullptr
                                         ? resolve(exports, caller.request(), path, handle)
                                         : refuse_unexported(*exports, caller.request(), path);
                   answer_mount(caller, path, error, handle);
                 });
  }

  void mountproc3_dump(Responder<mountlist3> responder) override {
    run_in_share(nullptr, "a listing of mounts", std::move(responder),
                 [this](Responder<mountlist3>& caller) { list_mounts(caller); });
  }

  void mountproc3_export(Responder<exports3> responder) override {
    run_in_share(nullptr, "a listing of exports", std::move(responder),
                 [this](Responder<exports3>& caller) { list_exports(caller); });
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

 private:
  static unsigned to_mountstat3(int error) {
    const nfsstat3 status = status_for(error);
    constexpr std::array kShared{NFS3ERR_PERM,   NFS3ERR_NOENT, NFS3ERR_ACCES,
                                 NFS3ERR_NOTDIR, NFS3ERR_INVAL, NFS3ERR_NAMETOOLONG};
    return std::ranges::count(kShared, status) > 0 ? status : NFS3ERR_IO;
  }

  /// Calls that are for no one export have one share.
  template <typename Results, typename Answer>
  void run_in_share(const ServedExport* share, std::string_view what, Responder<Results> responder,
                    Answer answer) {
    const Address client(responder.request().peer_address());
    shares_->run(std::make_shared<MountCall<Results, Answer>>(
                     std::move(responder), fmt::format("{}, for {}", what, client.text()),
                     std::move(answer)),
                 {share, true}, client, 0);
  }

  static int refuse_unexported(const Exports& exports, const Request& request,
                               const std::string& path) {
    if (exports.admit_to_any(request) == 0) {
      exports.log(LogLevel::kWarning, fmt::format("{}: refused {}: it is not exported",
                                                  request.peer(), in_quotes(path)));
    }
    return EACCES;
  }

  void answer_mount(Responder<mountres3>& responder, const std::string& path, int error,
                    const SignedHandle& handle) {
    mountres3 results{};
    int flavor = AUTH_SYS;
    if (error != 0) {
      results.status = to_mountstat3(error);
      responder.request().count_as_error();
    } else {
      results.mountres3_u.ok = {AsOpaque{{handle.data(), handle.size()}}, {1, &flavor}};
      const std::scoped_lock lock(mutex_);
      if (mounts_.size() < kMaxListedMounts) mounts_.emplace(host_of(responder.request()), path);
    }
    responder.reply(results);
  }

  void list_mounts(Responder<mountlist3>& responder) {
    const bool may_see = exports_->get()->has_client(responder.request());
    const std::scoped_lock lock(mutex_);
    std::deque<mountbody3> bodies;
    mountlist3 head = nullptr;
    std::size_t used = 4;
    for (const auto& [host, path] : mounts_) {
      used += 12 + xdr_padded(host.size()) + xdr_padded(path.size());
      if (used > responder.request().room() || !may_see) break;
      head = &bodies.emplace_back(mountbody3{c_text(host), c_text(path), head});
    }
    responder.reply(head);
  }

  /// Only those that admit the caller's address.
  void list_exports(Responder<exports3>& responder) const {
    std::deque<exportnode3> nodes;
    std::deque<groupnode3> groups;
    std::deque<std::string> texts;
    exports3 head = nullptr;
    const auto exports = exports_->get();
    for (const ServedExport& share : exports->all()) {
      if (share.needs_crossmnt ||
          !exports->check(share, responder.request(), true).admits_address())
        continue;
      groupnode3* clients = nullptr;
      for (const ExportRules& rules : share.clients.all()) {
        for (std::string& text : rules.client_texts()) {
          clients = &groups.emplace_back(
              groupnode3{c_text(texts.emplace_back(std::move(text))), clients});
        }
      }
      head = &nodes.emplace_back(exportnode3{c_text(share.path), clients, head});
    }
    responder.reply(head);
  }

  std::shared_ptr<const CurrentExports> exports_;
  std::shared_ptr<Shares> shares_;
  std::mutex mutex_;
  std::set<std::pair<std::string, std::string>> mounts_;  ///< Hosts and paths.
};

}  // namespace

void add_mount_service(Server& server, std::shared_ptr<const CurrentExports> exports,
                       std::shared_ptr<Shares> shares) {
  const auto service = std::make_shared<MountService>(std::move(exports), std::move(shares));
  service->add_to(server, RunOn::kWorker);
  // Those handlers only refer to the service. This one owns it, for as long as the server has them.
  server.add_version(MOUNT_PROGRAM, MOUNT_V3, [service](Request request) {
    std::move(request).reject(Status::kProcUnavail);
  });
}

}  // namespace rdmarpc::nfs::server
