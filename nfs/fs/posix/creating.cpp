// CREATE, MKDIR, SYMLINK and MKNOD.
#include <sys/sysmacros.h>

#include <climits>

#include "nfs/fs/posix/attributes.h"
#include "nfs/fs/posix/directory_reader.h"
#include "nfs/server/v3/procedures.h"

namespace rdmarpc::nfsd {
namespace {

struct Creation {
  sattr3 attributes{};
  /// As the system call. The daemon's umask is 0, and the client has applied its own.
  std::function<int(int directory, const char* name, mode_t mode)> make;
  /// Whether a regular file that has the name already will do.
  std::function<bool(const Node&)> accepts{};
  mode_t default_mode = S_IRUSR | S_IWUSR;
};

/// What is left to set once the file is there.
sattr3 remaining(sattr3 wanted, const Node& node, bool is_new) {
  wanted.mode = nullptr;
  if (!is_new || acting_uid() != 0) wanted.uid = wanted.gid = nullptr;
  if (!is_new) wanted.atime = wanted.mtime = {};
  if (!node.is(S_IFREG) || (is_new && wanted.size != nullptr && *wanted.size == 0)) {
    wanted.size = nullptr;
  }
  return wanted;
}

/// Finds the file that has the name now, and gives it its attributes.
Node set_up(Call& call, const File& directory, const std::string& name, const Creation& creation,
            bool is_new) {
  const Export& share = directory.share;
  Node node = share.tree.child(directory.node, name);
  require(is_new || (node.is(S_IFREG) && creation.accepts(node)), NFS3ERR_EXIST);
  const sattr3 rest = remaining(creation.attributes, node, is_new);
  std::shared_ptr<OpenFile> data;
  if (rest.size != nullptr) {
    data = call.open_data(share, node, share.tree.id_of(node), Intent::kChange);
    // The owner's right to write whatever the mode is for files that are open already.
    require(is_new || node.allows(W_OK), NFS3ERR_ACCES);
  }
  set_attributes(node, rest, data.get());
  return node;
}

/// Removes what a call has just made, unless someone has already put something in it.
bool take_back(const Node& directory, const std::string& name) {
  struct stat made{};
  if (fstatat(directory.fd(), name.c_str(), &made, AT_SYMLINK_NOFOLLOW) != 0) return false;
  if (S_ISREG(made.st_mode) && made.st_size > 0) return false;
  return unlinkat(directory.fd(), name.c_str(), S_ISDIR(made.st_mode) ? AT_REMOVEDIR : 0) == 0;
}

void create(Call& call, const diropargs3& where, const Creation& creation, CREATE3res& results) {
  File directory = call.open_directory(where.dir, Intent::kChange);
  const Export& share = directory.share;
  const std::string name = checked_name(where.name);
  require(!is_dots(name), NFS3ERR_EXIST);
  const sattr3& asked = creation.attributes;
  check_attributes(asked);
  CREATE3resok& ok = results.CREATE3res_u.ok;

  std::optional<InodeLocks::Guard> guard(std::in_place, call.shared.locks, directory.node);
  note_before(directory, ok.dir_wcc);
  const mode_t mode = asked.mode != nullptr ? *asked.mode & ALLPERMS : creation.default_mode;
  const bool is_new = creation.make(directory.node.fd(), name.c_str(), mode) >= 0;
  if (!is_new && (errno != EEXIST || !creation.accepts)) fail_with_errno();
  note_after(directory, ok.dir_wcc);
  if (!is_new) guard.reset();  // Truncating a large file is slow.

  std::optional<Node> node;
  const nfsstat3 status =
      outcome_of([&] { node = set_up(call, directory, name, creation, is_new); });
  // A failure may be reported only if it leaves nothing behind.
  if (status != NFS3_OK && (!is_new || take_back(directory.node, name))) throw Failure(status);
  guard.reset();

  if (node && (node->is(S_IFREG) || node->is(S_IFDIR))) call.flush(share, *node);
  call.flush(share, directory.node);
  // A client that gets no handle looks the name up (RFC 1813, 3.3.8).
  if (!node) return;
  if_possible([&] { ok.object = {TRUE, {call.handle_of(share, *node)}}; });
  ok.attributes = post_change(share, *node);
}

int make_regular(int directory, const char* name, mode_t mode) {
  return Descriptor(openat(directory, name, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode)) ? 0
                                                                                            : -1;
}

/// The verifier waits in the file's times until the client sets those (RFC 1813, 3.3.8). It loses
/// two bits, because some file systems end in 2038.
Creation exclusive(std::uint64_t verifier) {
  const auto high = static_cast<unsigned>(verifier >> 32 & INT32_MAX);
  const auto low = static_cast<unsigned>(verifier & INT32_MAX);
  Creation creation{.make = make_regular, .accepts = [=](const Node& node) {
                      const FileStatus& status = node.status();
                      return status.stx_mtime.tv_sec == high && status.stx_atime.tv_sec == low &&
                             status.stx_size == 0;
                    }};
  creation.attributes.mtime = {SET_TO_CLIENT_TIME, {{high, 0}}};
  creation.attributes.atime = {SET_TO_CLIENT_TIME, {{low, 0}}};
  return creation;
}

}  // namespace

void create_file(Call& call, const CREATE3args& args, CREATE3res& results) {
  if (args.how.mode == EXCLUSIVE) {
    return create(call, args.where, exclusive(args.how.createhow3_u.verf), results);
  }
  Creation creation{.attributes = args.how.createhow3_u.attributes, .make = make_regular};
  if (args.how.mode == UNCHECKED) creation.accepts = [](const Node&) { return true; };
  create(call, args.where, creation, results);
}

void create_directory(Call& call, const MKDIR3args& args, CREATE3res& results) {
  create(call, args.where,
         {.attributes = args.attributes, .make = mkdirat, .default_mode = S_IRWXU}, results);
}

void create_symlink(Call& call, const SYMLINK3args& args, CREATE3res& results) {
  const std::string_view given(args.data.data_val, args.data.data_len);
  const auto make = [&](int directory, const char* name, mode_t) {
    require(given.size() < PATH_MAX, NFS3ERR_NAMETOOLONG);
    require(!given.empty() && given.find('\0') == std::string_view::npos, NFS3ERR_INVAL);
    return symlinkat(std::string(given).c_str(), directory, name);
  };
  create(call, args.where, {.attributes = args.attributes, .make = make}, results);
}

void create_special(Call& call, const MKNOD3args& args, CREATE3res& results) {
  const ftype3 type = args.what.type;
  const auto& [device_attributes, numbers] = args.what.mknoddata3_u.device;
  const bool is_device = type == NF3CHR || type == NF3BLK;
  const auto make = [&, numbers = numbers](int directory, const char* name, mode_t mode) {
    require(is_device || type == NF3SOCK || type == NF3FIFO, NFS3ERR_BADTYPE);
    if (!is_device)
      return mknodat(directory, name, mode | (type == NF3SOCK ? S_IFSOCK : S_IFIFO), 0);
    return mknodat(directory, name, mode | (type == NF3CHR ? S_IFCHR : S_IFBLK),
                   makedev(numbers.specdata1, numbers.specdata2));
  };
  create(call, args.where,
         {.attributes = is_device ? device_attributes : args.what.mknoddata3_u.attributes,
          .make = make},
         results);
}

}  // namespace rdmarpc::nfsd
