// One call of each kind that changes something, for tests that make such calls fail.
#pragma once

#include "tests/nfs/nfs_rig.h"

namespace rdmarpc::test {

struct Change {
  std::string name;
  std::uint32_t procedure;
  Data args;
};

/// Makes the new directory `place` in the export, with the files that the changes need. Each of
/// them works whether or not the others have.
inline std::vector<Change> changes_in(NfsRig& rig, const std::string& place) {
  // Names that are too long for a std::string to hold without allocating.
  const auto name = [](const char* stem) { return std::string(stem) + "-with-a-long-name"; };
  for (const char* stem : {"empty", "moved"}) fs::create_directories(rig.top / place / name(stem));
  for (const char* stem : {"written", "cut", "emptied", "removed", "renamed", "replaced"}) {
    write_file(rig.top / place / name(stem), text("data"));
  }
  const nfs::Mount mount = rig.mount(rig.top);
  const nfs::Handle directory = must(mount.look_up(rig.root, place)).handle;
  const auto file = [&](const char* stem) {
    return opaque(Data(must(mount.look_up(directory, name(stem))).handle));
  };
  const auto entry = [&](const char* stem) {
    return opaque(Data(directory)) + opaque(text(name(stem)));
  };
  const Data mode_and_time = words({1, 0750, 0, 0, 0, 0, SET_TO_CLIENT_TIME, 1000, 0});
  const Data mode_and_size = words({1, 0640, 0, 0, 1, 0, 2, 0, 0});
  return {
      {"SETATTR", NFSPROC3_SETATTR, file("cut") + mode_and_size + words({0})},
      {"WRITE", NFSPROC3_WRITE, file("written") + words({0, 4, 4, FILE_SYNC, 4}) + text("more")},
      {"CREATE", NFSPROC3_CREATE, entry("new") + words({GUARDED}) + mode_and_size},
      {"exclusive CREATE", NFSPROC3_CREATE, entry("only") + words({EXCLUSIVE, 1, 2})},
      {"CREATE over a file", NFSPROC3_CREATE,
       entry("emptied") + words({UNCHECKED}) + mode_and_size},
      {"MKDIR", NFSPROC3_MKDIR, entry("directory") + mode_and_time},
      {"SYMLINK", NFSPROC3_SYMLINK, entry("link") + mode_and_time + opaque(text(name("target")))},
      {"MKNOD", NFSPROC3_MKNOD, entry("pipe") + words({NF3FIFO}) + mode_and_time},
      {"REMOVE", NFSPROC3_REMOVE, entry("removed")},
      {"RMDIR", NFSPROC3_RMDIR, entry("empty")},
      {"RENAME over a file", NFSPROC3_RENAME, entry("renamed") + entry("replaced")},
      {"RENAME of a directory", NFSPROC3_RENAME, entry("moved") + entry("arrived")},
      {"LINK", NFSPROC3_LINK, file("written") + entry("twin")},
  };
}

/// A call that is rejected gives NFS3ERR_SERVERFAULT.
inline std::uint32_t status_of(NfsRig& rig, const Change& change) {
  Call call = rig.client->prepare({NFS_PROGRAM, NFS_V3, change.procedure}, rig.caller);
  call.args().fixed(change.args);
  const Result<Reply> reply = rig.client->call(std::move(call));
  if (reply) return word_at(reply->results().rest(), 0);
  REQUIRE(reply.error().rejection);
  return NFS3ERR_SERVERFAULT;
}

}  // namespace rdmarpc::test
