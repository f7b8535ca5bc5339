// The operations that use NFS_ACL.
#include "nfs/client/walking.h"
#include "nfs/protocol/nfs3_values.h"

namespace rdmarpc::nfs {
namespace {

using namespace detail;
using Support = MountCore::Support;

[[noreturn]] void no_acls() {
  throw Exception(error_for(std::errc::operation_not_supported, "the server does not give ACLs"));
}

/// A server without NFS_ACL may stay silent or close the connection, but so does one that is
/// overloaded or restarting. So this then waits until NFS answers, and asks once more, allowing for
/// how slow it is.
Step<bool> ask_for_acls(Job& job) {
  MountCore& mount = job.mount();
  constexpr Procedure kAclNull{NFS_ACL_PROGRAM, NFS_ACL_V3, ACLPROC3_NULL};
  Result<> probe =
      co_await send_briefly(job, mount.client.prepare(kAclNull), mount.brief_timeout()).result();
  if (probe || probe.error().rejection) co_return static_cast<bool>(probe);

  const Clock::time_point began = Clock::now();
  Call null = mount.client.prepare(kNfsNull);
  null.resendable();
  const Result<> alive = co_await send_briefly(job, std::move(null), mount.patience).result();
  if (!alive && !alive.error().rejection) co_return alive.error();
  const auto time = mount.brief_timeout() + 4 * (Clock::now() - began);
  probe = co_await send_briefly(job, mount.client.prepare(kAclNull), time).result();
  job.check_wanted();
  co_return static_cast<bool>(probe);
}

/// Gives a reply whose status is NFS3_OK.
template <typename Make>
Step<ReplyOf<Make>> call_acl(Job& job, Make make) {
  MountCore& mount = job.mount();
  if (mount.acls == Support::kUnknown) {
    const Turn turn = co_await take_turn(job, mount.is_asking_for_acls);
    if (mount.acls == Support::kUnknown) {
      const bool has_acls = co_await ask_for_acls(job);
      mount.acls = has_acls ? Support::kYes : Support::kNo;
    }
  }
  if (mount.acls == Support::kNo) no_acls();
  auto reply = co_await call(job, make).result();
  if (!reply && is_unavailable(reply.error())) no_acls();
  co_return reply;
}

Acl to_acl(const secattr3& given) {
  // A server whose file system hides its ACLs answers with none at all.
  if ((given.mask & NA_ACL) == 0 || given.aclent.aclent_len == 0) no_acls();
  std::optional<Acl> acl = from_aclents({given.aclent.aclent_val, given.aclent.aclent_len});
  if (!acl) bad_server("gave an ACL that is not valid");
  return *std::move(acl);
}

}  // namespace

Pending<Acl> AsyncMount::access_acl(Place file) const {
  return operation<Acl>(core_, [file = std::move(file)](Job& job) -> Step<Value> {
    const Handle handle = co_await handle_of(job, file, LastLink::kFollow, Source::kCache);
    const auto reply = co_await call_acl(
        job, [&](Stubs nfs) { return nfs.getacl({AsOpaque{handle}, NA_ACL | NA_ACLCNT}); });
    co_return Value(to_acl(reply.results().GETACL3res_u.ok.acl));
  });
}

Pending<> AsyncMount::set_access_acl(Place file, Acl acl) const {
  return operation(core_, [file = std::move(file), acl = std::move(acl)](Job& job) -> Step<Value> {
    const File found = co_await detail::find(job, file, LastLink::kFollow, Source::kServer);
    // Some servers would drop the directory's default ACL.
    if (found.attributes.type == FileType::kDirectory) co_return error_for(NFS3ERR_ISDIR);
    std::vector<aclent3> entries = to_aclents(acl, found.attributes, 0);
    const auto count = static_cast<unsigned>(entries.size());
    const Changing changing(job.mount().cache, found.handle);
    co_await call_acl(job, [&](Stubs nfs) {
      return nfs.setacl({AsOpaque{found.handle}, {NA_ACL, count, {count, entries.data()}, 0, {}}});
    });
    co_return Value();
  });
}

}  // namespace rdmarpc::nfs
