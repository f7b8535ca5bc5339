#include <rdmarpc/nfs.h>

#include "tests/nfs/nfs_rig.h"
#include "tests/nfs/odd_server.h"

namespace rdmarpc::test {
namespace {

using nfs::AclTag;

TEST_CASE("The NFS client gets and sets ACLs, and refuses those that are not valid", "[nfs]") {
  OddServer server;
  Data entries;
  Data was_set;
  server.intercept = [&](Request& request) {
    const Procedure called = request.procedure();
    if (called.program != 100227) return false;
    const std::size_t count = entries.size() / 12;
    if (called.number == 1)
      request.results().fixed(words({0, 0, 3, count, count}) + entries + words({0, 0}));
    if (called.number == 2) {
      was_set = request.args().rest();
      request.results().fixed(words({0, 0}));
    }
    std::move(request).reply();
    return true;
  };
  const nfs::Mount mount = must(nfs::Mount::open({server.url, "/odd"}));
  const nfs::Handle file = must(mount.find("file")).handle;

  // Unsorted, and with more bits in the mask, as Solaris may give it.
  entries = words({32, 0, 0, 2, 1001, 6, 1, 5, 6, 16, 0, 0xe, 4, 5, 0});
  CHECK(must(mount.access_acl(file)) == nfs::Acl{{AclTag::kOwner, 0, 6},
                                                 {AclTag::kUser, 1001, 6},
                                                 {AclTag::kOwningGroup, 0, 0},
                                                 {AclTag::kMask, 0, 6},
                                                 {AclTag::kOther, 0, 0}});
  entries = words({1, 0, 6, 4, 0, 4, 16, 0, 4, 32, 0, 0});
  const nfs::Acl minimal = must(mount.access_acl(file));
  CHECK(minimal.size() == 3);
  must(mount.set_access_acl(file, minimal));
  CHECK(was_set == words({4, NF3REG, 1, 4, 4}) + entries + words({0, 0}));

  for (const Data& bad : {words({1, 0, 6}), words({1, 0, 6, 3, 0, 4, 32, 0, 0}),
                          words({1, 0, 6, 2, 9, 6, 4, 0, 4, 32, 0, 0})}) {
    entries = bad;
    CHECK(error_of(mount.access_acl(file)).kind == ErrorKind::kProtocol);
  }
  entries = {};
  CHECK(error_of(mount.access_acl(file)).code == std::errc::operation_not_supported);

  const OddServer plain;
  CHECK(error_of(must(nfs::Mount::open({plain.url, "/odd"})).access_acl(file)).code ==
        std::errc::operation_not_supported);
}

TEST_CASE("The server sets an ACL only if it is valid and the export may change", "[nfs]") {
  NfsRig rig;
  rig.put("file");
  const nfs::Handle file = rig.handle_of("file");
  const nfs::Acl acl{{AclTag::kOwner, 0, 6},
                     {AclTag::kUser, 1001, 6},
                     {AclTag::kOwningGroup, 0, 0},
                     {AclTag::kMask, 0, 6},
                     {AclTag::kOther, 0, 0}};
  const nfs::Mount mount = rig.mount(rig.top);
  must(mount.set_access_acl(file, acl));
  CHECK(must(mount.stat(file)).mode == 0660);
  CHECK(error_of(mount.set_access_acl(file, {acl[0], acl[1]})).code == std::errc::invalid_argument);
  rig.config.exports.front().read_only = true;
  rig.reload();
  CHECK(error_of(mount.set_access_acl(file, nfs::acl_of_mode(0777))).code ==
        std::errc::read_only_file_system);
  CHECK(must(mount.access_acl(file)) == acl);
}

TEST_CASE("A file system without ACLs gives its modes as ACLs", "[nfs]") {
  NfsRig rig(Storage::kMemory);
  rig.put("file");
  rig.set_mode("file", 0640);
  const nfs::Mount mount = rig.mount(rig.top);
  const nfs::Acl acl = must(mount.access_acl(rig.handle_of("file")));
  CHECK(acl == nfs::acl_of_mode(0640));
  CHECK(error_of(mount.set_access_acl(rig.handle_of("file"), acl)).code ==
        std::errc::operation_not_supported);
}

}  // namespace
}  // namespace rdmarpc::test
