// Making files of every type.
#include <sys/sysmacros.h>
#include <sys/xattr.h>

#include "nfs/fs/posix/posix_file_system.h"

namespace rdmarpc::nfs::posix {
namespace {

/// A default ACL takes the place of the umask (RFC 8275, 3).
std::optional<std::uint32_t> mode_in(const Node& directory, const NewFile& file) {
  const bool inherits =
      file.unmasked_mode && file.unmasked_mode != file.attributes.mode &&
      getxattr(directory.proc_path().c_str(), "system.posix_acl_default", nullptr, 0) > 0;
  return inherits ? file.unmasked_mode : file.attributes.mode;
}

/// False if the name is taken. The process's umask is 0.
bool make(const Node& directory, const std::string& name, const NewFile& file) {
  const bool is_directory = file.type == FileType::kDirectory;
  const mode_t mode =
      mode_in(directory, file).value_or(is_directory ? S_IRWXU : S_IRUSR | S_IWUSR) & ALLPERMS;
  const std::string target(file.target);
  bool made = false;
  if (file.type == FileType::kRegular) {
    constexpr int kFlags = O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC;
    made = static_cast<bool>(Descriptor(openat(directory.fd(), name.c_str(), kFlags, mode)));
  } else if (is_directory) {
    made = mkdirat(directory.fd(), name.c_str(), mode) == 0;
  } else if (file.type == FileType::kSymlink) {
    made = symlinkat(target.c_str(), directory.fd(), name.c_str()) == 0;
  } else {
    made = mknodat(directory.fd(), name.c_str(), mode | format_of(file.type),
                   makedev(file.device_major, file.device_minor)) == 0;
  }
  if (!made && errno != EEXIST) fail_with_errno();
  return made;
}

/// Whether a file that had the name already will do.
bool may_keep(const Node& node, const NewFile& wanted) {
  if (!node.is(S_IFREG)) return false;
  if (wanted.if_taken == IfTaken::kKeep) return true;
  const Metadata found = to_metadata(node.status());
  return found.size == 0 && found.modified == wanted.attributes.modified &&
         found.accessed == wanted.attributes.accessed;
}

/// What is left to set once the file is there.
Changes remaining(Changes wanted, const Node& node, bool is_new) {
  wanted.mode.reset();
  if (!is_new || acting_uid() != 0) wanted.uid = wanted.gid = std::nullopt;
  if (!is_new) wanted.accessed = wanted.modified = std::nullopt;
  if (!node.is(S_IFREG) || (is_new && wanted.size == 0U)) wanted.size.reset();
  return wanted;
}

/// Removes what a call has just made, unless someone has already put something in it.
bool take_back(const Node& directory, const std::string& name) {
  struct stat made{};
  if (fstatat(directory.fd(), name.c_str(), &made, AT_SYMLINK_NOFOLLOW) != 0) return false;
  if (S_ISREG(made.st_mode) && made.st_size > 0) return false;
  return unlinkat(directory.fd(), name.c_str(), S_ISDIR(made.st_mode) ? AT_REMOVEDIR : 0) == 0;
}

}  // namespace

Node PosixFileSystem::set_up(const Operation& operation, const Node& directory,
                             const std::string& name, const NewFile& file, bool is_new) {
  Node node = tree_.child(directory, name);
  require(is_new || may_keep(node, file), EEXIST);
  const Changes rest = remaining(file.attributes, node, is_new);
  std::shared_ptr<OpenFile> data;
  if (rest.size) {
    data = open_data(operation, node, tree_.id_of(node), Use::kWrite);
    // The owner's right to write whatever the mode is for files that are open already.
    require(is_new || node.allows(W_OK), EACCES);
  }
  apply_changes(node, rest, data.get());
  return node;
}

int PosixFileSystem::create(Operation& operation, const Name& name, const NewFile& file,
                            CreateResult& result) {
  return as_caller(operation, [&] {
    Node directory = open_directory(name.directory);
    const std::string text(name.text);

    std::optional<InodeLocks::Guard> guard(std::in_place, host_->locks, directory);
    result.directory.before = reportable_before(directory);
    const bool is_new = make(directory, text, file);
    require(is_new || file.if_taken != IfTaken::kFail, EEXIST);
    result.directory.after = after_change(directory);
    if (!is_new) guard.reset();  // Truncating a large file is slow.

    std::optional<Node> node;
    const int error = error_of([&] { node = set_up(operation, directory, text, file, is_new); });
    // A failure may be reported only if it leaves nothing behind.
    if (error != 0 && (!is_new || take_back(directory, text))) throw Failure(error);
    guard.reset();

    if (node && (node->is(S_IFREG) || node->is(S_IFDIR))) flush(*node);
    flush(directory);
    if (!node) return;
    if_possible([&] { result.id = tree_.hand_out(*node); });
    result.attributes = after_change(*node);
  });
}

}  // namespace rdmarpc::nfs::posix
