// Which rules a caller gets, and where MNT leads. programs/nfs_exports.sh has the rest.
#include <mount3.rdmarpc.h>

#include "tests/nfs/nfs_rig.h"

namespace rdmarpc::test {
namespace {

/// A status, or the handle.
using Mounted = std::variant<std::uint32_t, Data>;

Mounted mnt(NfsRig& rig, const fs::path& path) {
  Call call = rig.client->prepare({MOUNT_PROGRAM, MOUNT_V3, MOUNTPROC3_MNT}, rig.caller);
  call.args().string(path.native());
  const Reply reply = must(rig.client->call(std::move(call)));
  Decoder results = reply.results();
  if (const std::uint32_t status = results.u32(); status != NFS3_OK) return status;
  return Data(results.opaque(NFS3_FHSIZE));
}

TEST_CASE("Of a path's rules, the most specific one counts, in whatever order", "[nfs]") {
  const std::vector<std::string> widening{"127.0.0.1", "localhost", "127.0.0.0/255.255.255.0",
                                          "127.0.0.0/8", "*"};
  NfsRig rig;
  for (std::size_t best = 0; best < widening.size(); ++best) {
    for (const bool is_first : {false, true}) {
      CAPTURE(widening[best], is_first);
      rig.config.exports.clear();
      for (std::size_t i = best; i < widening.size(); ++i) {
        rig.config.exports.push_back({.path = rig.top, .clients = {}, .read_only = i != best});
        must(rig.config.exports.back().add_client(widening[i]));
      }
      if (!is_first) std::ranges::reverse(rig.config.exports);
      rig.reload();
      CHECK(status(rig.nfs().nfsproc3_remove(at(rig.root, "absent"))) == NFS3ERR_NOENT);
      for (config::Export& rules : rig.config.exports) rules.read_only = !rules.read_only;
      rig.reload();
      CHECK(status(rig.nfs().nfsproc3_remove(at(rig.root, "absent"))) == NFS3ERR_ROFS);
    }
  }
}

TEST_CASE("MNT follows links inside the export, and none out of it", "[nfs]") {
  NfsRig rig("iwarp", [](NfsRig& it) {
    fs::create_directories(it.base.path / "other");
    fs::create_directories(it.top / "a/inner");
    it.config.exports.push_back({.path = it.base.path / "other"});
    it.config.exports.push_back({.path = it.top / "a/inner", .read_only = true});
  });
  fs::create_directories(rig.top / "a/b/c");
  write_file(rig.top / "file");
  for (const auto& [link, target] : std::map<std::string, fs::path>{{"near", "a/b"},
                                                                    {"far", rig.top / "near/c"},
                                                                    {"a/round", "../../export/a/b"},
                                                                    {"nested", "a/inner"},
                                                                    {"loop", "loop"},
                                                                    {"out", "../other"},
                                                                    {"top", "/"}}) {
    fs::create_symlink(target, rig.top / link);
  }
  const Mounted b = Data(rig.handle_of("a/b"));
  for (const char* path : {"near", "near/./", "far/..", "a/round", "near/../b", "../export/a//b"}) {
    CAPTURE(path);
    CHECK(mnt(rig, rig.top / path) == b);
  }
  CHECK(mnt(rig, rig.top / "nested") == mnt(rig, rig.top / "a/inner"));
  CHECK(mnt(rig, rig.top / "nested") != Mounted(Data(rig.handle_of("a/inner"))));
  for (const auto& [path, expected] :
       std::map<std::string, std::uint32_t>{{"out", NFS3ERR_ACCES},
                                            {"top", NFS3ERR_ACCES},
                                            {"near/../../..", NFS3ERR_ACCES},
                                            {"loop", NFS3ERR_NOENT},
                                            {"absent/..", NFS3ERR_NOENT},
                                            {"file", NFS3ERR_NOTDIR}}) {
    CAPTURE(path);
    CHECK(mnt(rig, rig.top / path) == Mounted(expected));
  }
}

TEST_CASE("A client's root mounts below a closed directory, and no other user does", "[nfs]") {
  if (geteuid() != 0) return;
  NfsRig rig("iwarp", [](NfsRig& it) { it.config.exports = {{.path = it.top}}; });
  fs::create_directories(rig.top / "home/project");
  fs::permissions(rig.top / "home", fs::perms(0750));
  CHECK(std::holds_alternative<Data>(mnt(rig, rig.top / "home/project")));
  CHECK(status(rig.nfs().nfsproc3_lookup(at(rig.handle_of("home"), "project"))) == NFS3ERR_ACCES);
  rig.caller = {.uid = 1234, .gid = 1234};
  CHECK(mnt(rig, rig.top / "home/project") == Mounted(std::uint32_t{NFS3ERR_ACCES}));
}

TEST_CASE("A shared file system reports nothing from before a change", "[nfs]") {
  const bool is_shared = GENERATE(false, true);
  NfsRig rig("iwarp", [&](NfsRig& it) { it.config.storage[it.top].shared = is_shared; });
  const auto check = [&](const wcc_data& wcc) {
    CHECK((wcc.before.follows != FALSE) == !is_shared);
    CHECK(wcc.after.follows != FALSE);
  };
  nfs_program_3_client nfs = rig.nfs();
  const auto created = must(nfs.nfsproc3_create({at(rig.root, "a"), {}}).wait());
  check(created.results().CREATE3res_u.ok.dir_wcc);
  const nfs::Handle file = rig.handle_of("a");
  const auto changed = must(nfs.nfsproc3_setattr({AsOpaque{file}, {}, nullptr}).wait());
  check(changed.results().wcc);
  const auto linked = must(nfs.nfsproc3_link({AsOpaque{file}, at(rig.root, "b")}).wait());
  check(linked.results().linkdir_wcc);
  const auto renamed = must(nfs.nfsproc3_rename({at(rig.root, "b"), at(rig.root, "c")}).wait());
  check(renamed.results().fromdir_wcc);
  check(renamed.results().todir_wcc);
  const auto removed = must(nfs.nfsproc3_remove(at(rig.root, "c")).wait());
  check(removed.results().wcc);
}

}  // namespace
}  // namespace rdmarpc::test
