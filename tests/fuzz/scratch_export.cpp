#include "tests/fuzz/scratch_export.h"

#include <unistd.h>

#include <fstream>

#include "proto/ensure.h"

namespace rdmarpc::fuzz {
namespace {

namespace fs = std::filesystem;

void put_file(const fs::path& path, unsigned mode) {
  ensure(static_cast<bool>(std::ofstream(path) << std::string(5000, 'x')));
  fs::permissions(path, fs::perms(mode));
}

void put_directory(const fs::path& path) {
  fs::create_directory(path);
  fs::permissions(path, fs::perms::all);
}

/// Removes all that is below `directory`, whatever its mode, but for `kept` and its parents.
void empty_out(const fs::path& directory, const fs::path& kept) {
  fs::permissions(directory, fs::perms::all);
  for (const fs::directory_entry& entry : fs::directory_iterator(directory)) {
    if (entry.path() == kept) continue;
    if (fs::is_directory(entry.symlink_status())) empty_out(entry.path(), kept);
    if (entry.path() != kept.parent_path()) fs::remove(entry.path());
  }
}

}  // namespace

ScratchExport::ScratchExport() {
  std::string name = fs::canonical(fs::temp_directory_path()) / "rdmarpc-fuzz-XXXXXX";
  ensure(mkdtemp(name.data()) != nullptr);
  base_ = name;
  // Their modes let anyone in, so that only the server's own checks protect them.
  for (const fs::path& path : {top(), top() / "home", state(), base_ / "outside"})
    put_directory(path);
  put_file(base_ / "outside/secret", 0666);
}

ScratchExport::~ScratchExport() {
  try {
    empty_out(base_, {});
    fs::remove(base_);
  } catch (const fs::filesystem_error&) {  // NOLINT(*-empty-catch): it is only left behind.
  }
}

void ScratchExport::reset() const {
  empty_out(top(), state());
  put_directory(top() / "directory");
  put_file(top() / "directory/file", 0600);
  put_file(top() / "file", 0666);
  fs::create_symlink("../outside/secret", top() / "link");
  fs::create_directory_symlink(base_ / "outside", top() / "out");
}

test::Snapshot ScratchExport::forbidden() const {
  test::Snapshot all = test::snapshot_of(base_ / "outside");
  // An ordinary user's calls can shut this process out too.
  if (geteuid() != 0) {
    for (const fs::path& path : {top(), top() / "home"}) {
      fs::permissions(path, fs::perms::owner_all, fs::perm_options::add);
    }
  }
  all.merge(test::snapshot_of(state()));
  for (const fs::directory_entry& entry : fs::directory_iterator(base_)) all[entry.path()];
  return all;
}

std::set<std::uint64_t> ScratchExport::forbidden_inodes() const {
  std::set<std::uint64_t> inodes;
  for (const fs::path& path :
       {base_, base_ / "outside", base_ / "outside/secret", state(), state() / "handle-key"}) {
    struct stat status{};
    ensure(lstat(path.c_str(), &status) == 0);
    inodes.insert(status.st_ino);
  }
  return inodes;
}

}  // namespace rdmarpc::fuzz
