// Extended attributes. Clients reach only those of users, whose rights the kernel checks.
#include <linux/limits.h>
#include <sys/xattr.h>

#include "nfs/fs/posix/posix_file_system.h"

namespace rdmarpc::nfs::posix {
namespace {

constexpr std::string_view kUserPrefix = "user.";

std::string local_name(const XattrName& name) { return std::string(kUserPrefix).append(name.text); }

}  // namespace

int PosixFileSystem::get_xattr(Operation& operation, const XattrName& name, Bytes& value) {
  return as_caller(operation, [&] {
    require(!tree_.mount_points().find(name.file), ENODATA);
    const Node node = tree_.open(name.file);
    const MutableBytes buffer = operation.allocate(XATTR_SIZE_MAX);
    value = buffer.first(static_cast<std::size_t>(checked(getxattr(
        node.proc_path().c_str(), local_name(name).c_str(), buffer.data(), buffer.size()))));
  });
}

int PosixFileSystem::list_xattrs(Operation& operation, const FileId& file,
                                 std::vector<std::string>& names) {
  return as_caller(operation, [&] {
    names.clear();
    if (tree_.mount_points().find(file)) return;
    const Node node = tree_.open(file);
    std::string all(XATTR_LIST_MAX, '\0');
    all.resize(static_cast<std::size_t>(
        checked(listxattr(node.proc_path().c_str(), all.data(), all.size()))));
    for (std::size_t start = 0; start < all.size();) {
      const std::string_view name = &all[start];
      if (name.starts_with(kUserPrefix)) names.emplace_back(name.substr(kUserPrefix.size()));
      start += name.size() + 1;
    }
  });
}

void PosixFileSystem::change_xattr(const XattrName& name, BeforeAndAfter& result,
                                   const std::function<int(const char*, const char*)>& change) {
  Node node = tree_.open(name.file);
  {
    const InodeLocks::Guard guard(host_->locks, node);
    result.before = reportable_before(node);
    checked(change(node.proc_path().c_str(), local_name(name).c_str()));
    result.after = after_change(node);
  }
  flush(node);
}

int PosixFileSystem::set_xattr(Operation& operation, const XattrName& name, Bytes value,
                               XattrMode mode, BeforeAndAfter& result) {
  constexpr std::array<int, 3> kFlags{0, XATTR_CREATE, XATTR_REPLACE};
  const int flags = kFlags.at(static_cast<std::size_t>(mode));
  return as_caller(operation, [&] {
    change_xattr(name, result, [&](const char* path, const char* key) {
      return setxattr(path, key, value.data(), value.size(), flags);
    });
  });
}

int PosixFileSystem::remove_xattr(Operation& operation, const XattrName& name,
                                  BeforeAndAfter& result) {
  return as_caller(operation, [&] { change_xattr(name, result, removexattr); });
}

}  // namespace rdmarpc::nfs::posix
