#include "nfs/fs/posix/secret_place.h"

#include <filesystem>

#include "proto/text.h"

namespace rdmarpc::nfs::posix {
namespace {

namespace fs = std::filesystem;

Inode inode_of(const fs::path& path) {
  struct stat status{};
  if (lstat(path.c_str(), &status) != 0) {
    const std::error_code error(errno, std::generic_category());
    throw std::system_error(error, "cannot read " + in_quotes(path.native()));
  }
  return {status.st_dev, status.st_ino};
}

/// Adds every file that the kernel passes when it follows `path`, which must lead somewhere.
void add_way_to(const fs::path& path, std::set<Inode>& way) {
  fs::path reached;
  for (const fs::path& name : path) {
    reached /= name;
    if (way.insert(inode_of(reached)).second && fs::is_symlink(reached)) {
      add_way_to(reached.parent_path() / fs::read_symlink(reached), way);
    }
  }
}

}  // namespace

SecretPlace place_of(const std::string& secret_file) {
  SecretPlace place;
  if (secret_file.empty()) return place;
  const fs::path path = fs::absolute(secret_file);
  add_way_to(path, place.fixed);
  for (const fs::path& real : {fs::canonical(path), fs::canonical(path.parent_path())}) {
    place.hidden.emplace(inode_of(real), real.filename());
  }
  return place;
}

}  // namespace rdmarpc::nfs::posix
