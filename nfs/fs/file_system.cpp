#include <rdmarpc/nfs_file_system.h>

namespace rdmarpc::nfs {

int rights_by_mode(const Attributes& file, const Credentials& caller) {
  if (caller.uid == 0) {
    const bool may_run = file.type == FileType::kDirectory || (file.mode & 0111) != 0;
    return R_OK | W_OK | (may_run ? X_OK : 0);
  }
  const auto digit = [&](int shift) { return static_cast<int>(file.mode >> shift & 7); };
  if (caller.uid == file.uid) return digit(6);
  const bool is_member = caller.gid == file.gid || std::ranges::count(caller.groups, file.gid) > 0;
  return digit(is_member ? 3 : 0);
}

// NOLINTBEGIN(*-named-parameter): they are all unused.
int FileSystem::read_link(Operation&, const FileId&, ReadResult&) { return EOPNOTSUPP; }

int FileSystem::set_attributes(Operation&, const FileId&, const Changes&, std::optional<Time>,
                               BeforeAndAfter&) {
  return EOPNOTSUPP;
}

int FileSystem::write(Operation&, const FileId&, std::uint64_t, Bytes, bool, WriteResult&) {
  return EOPNOTSUPP;
}

int FileSystem::create(Operation&, const Name&, const NewFile&, CreateResult&) {
  return EOPNOTSUPP;
}
int FileSystem::remove(Operation&, const Name&, BeforeAndAfter&) { return EOPNOTSUPP; }
int FileSystem::remove_directory(Operation&, const Name&, BeforeAndAfter&) { return EOPNOTSUPP; }
int FileSystem::rename(Operation&, const Name&, const Name&, RenameResult&) { return EOPNOTSUPP; }
int FileSystem::link(Operation&, const FileId&, const Name&, LinkResult&) { return EOPNOTSUPP; }

int FileSystem::set_acls(Operation&, const FileId&, const AclChanges&, std::optional<Metadata>&) {
  return EOPNOTSUPP;
}

int FileSystem::hold(Operation&, const FileId&, std::unique_ptr<Hold>&) { return 0; }
int FileSystem::make_lock_owner(Operation&, const FileId&, bool, std::unique_ptr<LockOwner>&) {
  return 0;
}

int FileSystem::seek(Operation&, const FileId&, std::uint64_t, Content, SeekResult&) {
  return EOPNOTSUPP;
}
int FileSystem::set_space(Operation&, const FileId&, std::uint64_t, std::uint64_t, Content) {
  return EOPNOTSUPP;
}
int FileSystem::copy(Operation&, const Transfer&, WriteResult&) { return EOPNOTSUPP; }
int FileSystem::clone(Operation&, const Transfer&) { return EOPNOTSUPP; }
int FileSystem::get_xattr(Operation&, const XattrName&, Bytes&) { return EOPNOTSUPP; }
int FileSystem::set_xattr(Operation&, const XattrName&, Bytes, XattrMode, BeforeAndAfter&) {
  return EOPNOTSUPP;
}
int FileSystem::remove_xattr(Operation&, const XattrName&, BeforeAndAfter&) { return EOPNOTSUPP; }
int FileSystem::list_xattrs(Operation&, const FileId&, std::vector<std::string>&) {
  return EOPNOTSUPP;
}
// NOLINTEND(*-named-parameter)

int FileSystem::commit(Operation& operation, const FileId& file, CommitResult& result) {
  return get_attributes(operation, file, result.after.emplace());
}

int FileSystem::check_access(Operation& operation, const FileId& file, int /*wanted*/,
                             AccessResult& result) {
  return get_attributes(operation, file, result.attributes);
}

int FileSystem::get_space(Operation& operation, const FileId& file, SpaceResult& result) {
  return get_attributes(operation, file, result.attributes);
}

int FileSystem::get_limits(Operation& operation, const FileId& file, LimitsResult& result) {
  return get_attributes(operation, file, result.attributes);
}

int FileSystem::get_acls(Operation& operation, const FileId& file, AclResult& result) {
  return get_attributes(operation, file, result.attributes);
}

}  // namespace rdmarpc::nfs
