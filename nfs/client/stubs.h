// The calls of NFS and NFS_ACL. They differ from the generated ones in how they decode: they take
// the replies that Linux's client takes, though XDR forbids them.
#pragma once

#include <nfs3.rdmarpc.h>
#include <rdmarpc/nfs.h>

namespace rdmarpc::nfs::detail {

/// In the results, a status that RFC 1813 lacks is NFS3ERR_IO, and a file's type that it lacks is
/// 0. After a status other than NFS3_OK, nothing is valid.
///
/// All are sent again if their connection is lost. Those that only a reply cache makes safe to
/// repeat keep to one address.
class Stubs {
 public:
  explicit Stubs(Client& client) : client_(&client) {}

  TypedCall<GETATTR3res> getattr(const nfs_fh3& args);
  TypedCall<change3res> setattr(const SETATTR3args& args);
  TypedCall<LOOKUP3res> lookup(const diropargs3& args);
  TypedCall<ACCESS3res> access(const ACCESS3args& args);
  TypedCall<READLINK3res> readlink(const nfs_fh3& args, MutableBytes memory);
  /// The data is in `memory`, and its pointer is null. But if the reply has less data than it
  /// claims, or more than `memory` holds, the data is in the reply, and `eof` is false.
  TypedCall<READ3res> read(const READ3args& args, std::span<const MutableBytes> memory);
  TypedCall<WRITE3res> write(const Handle& file, std::uint64_t offset, std::size_t count,
                             stable_how stable, std::span<const Bytes> data);
  TypedCall<CREATE3res> create(const CREATE3args& args);
  TypedCall<CREATE3res> mkdir(const MKDIR3args& args);
  TypedCall<CREATE3res> symlink(const SYMLINK3args& args);
  TypedCall<change3res> remove(const diropargs3& args);
  TypedCall<change3res> rmdir(const diropargs3& args);
  TypedCall<RENAME3res> rename(const RENAME3args& args);
  TypedCall<LINK3res> link(const LINK3args& args);
  /// A page that is cut short gives its whole entries, and `eof` is false.
  TypedCall<READDIR3res> readdir(const READDIR3args& args);
  TypedCall<READDIRPLUS3res> readdirplus(const READDIRPLUS3args& args);
  TypedCall<FSSTAT3res> fsstat(const nfs_fh3& args);
  TypedCall<FSINFO3res> fsinfo(const nfs_fh3& args);
  TypedCall<COMMIT3res> commit(const COMMIT3args& args);

  TypedCall<GETACL3res> getacl(const GETACL3args& args);
  TypedCall<SETACL3res> setacl(const SETACL3args& args);

  /// The most that a directory call may ask for.
  static constexpr std::uint32_t kMostListBytes = 65536;

 private:
  Client* client_;
};

}  // namespace rdmarpc::nfs::detail
