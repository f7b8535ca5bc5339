// What storage must do to be served over NFS. Link rdmarpc::nfs_server.
#pragma once

#include <unistd.h>

#include <array>
#include <cerrno>
#include <memory>
#include <string>

#include <rdmarpc/function.h>
#include <rdmarpc/nfs_types.h>
#include <rdmarpc/xdr.h>

namespace rdmarpc::nfs {

/// Names one file for its whole life, across restarts, and never a later file. The server signs it
/// into a file handle, so a file system is given only those that it has made. A plain value.
struct FileId {
  static constexpr std::size_t kMaxDetail = 32;

  /// As an inode number. Where numbers are never used again, the rest may stay 0.
  std::uint64_t number = 0;
  /// These four mean what the file system likes.
  std::uint8_t kind = 0;
  std::uint16_t subkind = 0;
  std::uint8_t detail_size = 0;
  std::array<std::byte, kMaxDetail> detail_bytes{};

  [[nodiscard]] Bytes detail() const { return Bytes(detail_bytes).first(detail_size); }
  /// It keeps at most kMaxDetail bytes.
  void set_detail(Bytes bytes) {
    detail_bytes = {};
    detail_size = static_cast<std::uint8_t>(std::min(bytes.size(), kMaxDetail));
    std::ranges::copy(bytes.first(detail_size), detail_bytes.begin());
  }
  friend bool operator==(const FileId&, const FileId&) = default;
};

/// `file_id` is the file's inode number, as a rule its FileId's `number`. Clients keep what they
/// have cached until `changed` or `modified` differs.
struct Metadata : Attributes {
  std::uint32_t device_major = 0;  ///< Of a block or character device.
  std::uint32_t device_minor = 0;
  /// Version 4's change attribute, which must grow with every change of the file. With 0, `changed`
  /// stands in for it, which suits storage whose clock never gives two changes one time.
  std::uint64_t change = 0;
};

/// In Changes, this stands for the present by the storage's own clock.
inline constexpr Time kNow = Time::max();

/// Who the caller is, after the export's squashing.
struct Credentials {
  std::uint32_t uid = 0;
  std::uint32_t gid = 0;
  std::span<const std::uint32_t> groups{};
};

/// Those of R_OK, W_OK and X_OK that the file's mode gives the caller. User 0 lacks only the right
/// to run a file that nobody may run.
RDMARPC_API int rights_by_mode(const Attributes& file, const Credentials& caller);

/// Takes what the method would have returned. Dropped without a call, it reports EIO.
using Completion = UniqueFunction<void(int error)>;

/// One use of one method. It lasts until the method has answered, and so do the method's other
/// arguments and all that they point to.
///
/// Threads: any, one at a time.
class RDMARPC_API Operation {
 public:
  Credentials caller{};
  /// The export is read-only. The server has refused all changes already.
  bool read_only = false;
  /// False on a connection's own thread, where waiting would hold up other calls. The method may
  /// then change nothing and return EAGAIN, and is called again on a worker.
  bool may_wait = true;

  /// Memory for data to be sent. It is not zeroed, and lasts until the reply has gone.
  virtual MutableBytes allocate(std::size_t bytes) = 0;
  /// Runs `action`, on any thread, when the reply has gone. Until then, memory of the file system's
  /// own that a result points to must stay as it is.
  virtual void on_release(UniqueFunction<void()> action) = 0;
  /// Lets the method answer after it has returned: what it returns is then ignored. Fill in the
  /// results, and then call the completion once, on any thread.
  [[nodiscard]] virtual Completion later() = 0;

 protected:
  ~Operation() = default;
};

/// A name in a directory: 1 to 255 bytes, of which none is '/' or NUL. Only look_up() is given "."
/// and "..".
struct Name {
  FileId directory{};
  std::string_view text{};
};

/// A file as a change found it and left it. Give `before` only if no other change came between the
/// two: a client that knew that state then keeps its cache.
struct BeforeAndAfter {
  std::optional<Metadata> before{};
  std::optional<Metadata> after{};
};

struct AccessResult {
  Metadata attributes{};
  /// Of R_OK, W_OK and X_OK. Without it, the server goes by rights_by_mode().
  std::optional<int> granted{};
  /// For storage on which a caller may act as another user than its credentials say.
  std::optional<std::uint32_t> acting_uid{};
  bool is_read_only = false;  ///< W_OK is missing because the storage takes no changes.

  [[nodiscard]] bool is_owner(const Credentials& caller) const {
    return attributes.uid == acting_uid.value_or(caller.uid);
  }
};

struct LookUpResult {
  FileId id{};
  Metadata attributes{};
  /// Worth giving with ENOENT too, since a client can then cache the absence.
  std::optional<Metadata> directory{};
  /// If other storage is mounted on the name: its path below the root. Where that path is an export
  /// that admits the caller, the caller gets that export's root instead of `id`.
  std::string mount_point{};
};

struct DirectoryEntry {
  std::string_view name{};
  std::uint64_t number = 0;  ///< Its `file_id`.
  /// Where a listing goes on after this entry, even if it is removed meanwhile. Never 0.
  std::uint64_t cookie = 0;
  /// If the listing wants them, these two save the client a lookup.
  std::optional<FileId> id{};
  std::optional<Metadata> attributes{};
};

/// One page of a directory.
class RDMARPC_API Listing {
 public:
  bool wants_details = false;
  /// Set this if no entry is left. A page may also end early, once it has an entry.
  bool at_end = false;
  std::optional<Metadata> directory{};

  /// Copies the entry, or returns false if the page is full.
  [[nodiscard]] virtual bool add(const DirectoryEntry& entry) = 0;

 protected:
  ~Listing() = default;
};

struct ReadResult {
  /// It is not copied: it lies in memory from allocate(), or stays as it is until on_release().
  Bytes data{};
  bool at_end = false;
  /// From no later than the data, or a client could cache old data as new.
  Metadata attributes{};
};

struct WriteResult {
  std::size_t count = 0;
  /// How often the storage has lost data that was written and not yet committed, as of before this
  /// write. When it differs at the commit, or the server has restarted, the client writes again.
  std::uint64_t losses = 0;
  std::optional<Metadata> after{};
};

struct CommitResult {
  std::uint64_t losses = 0;  ///< As in WriteResult, but as of after the commit.
  std::optional<Metadata> after{};
};

/// What create() does if the name exists. All but kFail are for regular files, on both sides.
enum class IfTaken : std::uint8_t {
  kFail,
  kKeep,          ///< It keeps the file, and sets only the size, if one is given.
  kKeepIfRepeat,  ///< It keeps an empty file whose two times are those given: this call made it.
};

struct NewFile {
  FileType type = FileType::kRegular;
  Changes attributes{};  ///< The client has applied its umask.
  IfTaken if_taken = IfTaken::kFail;
  std::string_view target{};  ///< Of a symbolic link: 1 to 4,095 bytes, of which none is NUL.
  std::uint32_t device_major = 0;
  std::uint32_t device_minor = 0;
  /// The mode before that umask, if it is known. It counts where a directory has a default ACL.
  std::optional<std::uint32_t> unmasked_mode{};
};

struct CreateResult {
  std::optional<FileId> id{};  ///< Without it, the client looks the name up.
  std::optional<Metadata> attributes{};
  BeforeAndAfter directory{};
};

struct RenameResult {
  BeforeAndAfter from_directory{};
  BeforeAndAfter to_directory{};
};

struct LinkResult {
  std::optional<Metadata> attributes{};
  BeforeAndAfter directory{};
};

/// As statvfs() counts. What is available is what an ordinary user may take of what is free.
struct SpaceResult {
  Metadata attributes{};
  std::uint64_t total_bytes = 0;
  std::uint64_t free_bytes = 0;
  std::uint64_t available_bytes = 0;
  std::uint64_t total_files = 0;
  std::uint64_t free_files = 0;
  std::uint64_t available_files = 0;
};

struct LimitsResult {
  Metadata attributes{};
  std::uint32_t max_links = UINT32_MAX;
  std::uint32_t max_name_bytes = 255;
  std::uint64_t max_file_bytes = INT64_MAX;
  std::chrono::nanoseconds time_step{1};  ///< How finely it keeps the times that are set.
  bool has_links = true;
  bool has_symlinks = true;
  bool ignores_case = false;
  bool has_xattrs = false;
};

struct AclResult {
  Metadata attributes{};
  Acl access{};    ///< Empty if the mode says it all.
  Acl defaults{};  ///< What a directory hands down to new files, if anything.
};

/// What set_acls() changes. An empty ACL removes the one that is there.
struct AclChanges {
  std::optional<Acl> access{};
  std::optional<Acl> defaults{};
};

/// While it lives, a file that a client has open can still be used after its last name has gone.
///
/// Threads: it is destroyed on any that may wait, before its file system.
class RDMARPC_API Hold {
 public:
  virtual ~Hold() = default;
};

enum class LockType : std::uint8_t { kNone, kRead, kWrite };

struct RangeLock {
  std::uint64_t first = 0;
  std::uint64_t last = 0;  ///< It belongs to the range. UINT64_MAX locks to any end of the file.
  LockType type = LockType::kNone;
  friend bool operator==(const RangeLock&, const RangeLock&) = default;
};

/// One owner's byte-range locks on one file, for storage that others lock too. Destroying it gives
/// them up. Its functions return 0 or an errno value, and do not wait for another owner.
///
/// Threads: any that may wait, one at a time. It is destroyed before its file system.
class RDMARPC_API LockOwner {
 public:
  virtual ~LockOwner() = default;
  /// As F_OFD_SETLK. If another owner's lock is in the way, it gives that and changes nothing.
  virtual int set(const RangeLock& lock, std::optional<RangeLock>& conflict) = 0;
  /// As F_OFD_GETLK.
  virtual int test(const RangeLock& lock, std::optional<RangeLock>& conflict) = 0;
};

enum class Content : std::uint8_t { kData, kHole };

struct SeekResult {
  std::uint64_t offset = 0;
  bool at_end = false;
};

/// Bytes of one file, and where they go in another.
struct Transfer {
  FileId from{};
  std::uint64_t from_offset = 0;
  FileId to{};
  std::uint64_t to_offset = 0;
  std::uint64_t count = 0;
};

/// An extended attribute of Linux's "user." namespace, without that prefix: 1 to 250 bytes, of
/// which none is NUL.
struct XattrName {
  FileId file{};
  std::string_view text{};
};

/// These have the values of RFC 8276.
enum class XattrMode : std::uint8_t { kEither, kCreate, kReplace };

/// The methods that version 3 calls. Version 4 calls all on a worker, which waits for a Completion.
enum class Method : std::uint8_t {
  kGetAttributes,
  kSetAttributes,
  kCheckAccess,
  kLookUp,
  kList,
  kReadLink,
  kRead,
  kWrite,
  kCommit,
  kCreate,
  kRemove,
  kRemoveDirectory,
  kRename,
  kLink,
  kGetSpace,
  kGetLimits,
  kGetAcls,
  kSetAcls,
};

/// A tree of files. A method returns 0 and fills in its last argument, or returns the errno value
/// that the system call of its name would. Beyond those:
///
/// - ESTALE says that a FileId's file is gone.
/// - EAGAIN, ENOMEM, EMFILE and ENFILE make the client try again later.
///
/// The file system decides what each caller may do; the server checks only the export's rules.
/// A method that fails must have changed nothing, and a change must be durable before it is
/// answered, except for a write that need not be.
///
/// Threads: methods are called on many at once.
class RDMARPC_API FileSystem {
 public:
  FileSystem() = default;
  FileSystem(const FileSystem&) = delete;
  FileSystem& operator=(const FileSystem&) = delete;
  virtual ~FileSystem() = default;

  /// It never changes. With another root, all of an export's handles go stale.
  [[nodiscard]] virtual FileId root() const = 0;
  /// True once this is no longer what its export's path leads to. New mounts are then refused.
  [[nodiscard]] virtual bool is_replaced() const { return false; }
  /// Whether to try a method on the connection's own thread first, which saves two thread switches:
  /// see Operation::may_wait. This is itself asked there.
  [[nodiscard]] virtual bool tries_without_waiting(Method /*method*/) const { return false; }

  /// For the log: what holds the files, and a file's path below the root, if they are known. They
  /// are asked while other methods are stuck, and so must not wait for the storage.
  [[nodiscard]] virtual std::string storage_name() const { return {}; }
  [[nodiscard]] virtual std::string path_of(const FileId& /*file*/) const { return {}; }

  // A read-only file system needs only these four, and root().

  virtual int get_attributes(Operation& operation, const FileId& file, Metadata& result) = 0;
  /// The root is its own "..".
  virtual int look_up(Operation& operation, const Name& name, LookUpResult& result) = 0;
  /// From the start if `cookie` is 0. ESPIPE says that a cookie is no longer valid.
  virtual int list(Operation& operation, const FileId& directory, std::uint64_t cookie,
                   Listing& result) = 0;
  /// Up to `count` bytes, which is at most 1 MiB.
  virtual int read(Operation& operation, const FileId& file, std::uint64_t offset,
                   std::size_t count, ReadResult& result) = 0;

  // By default, these return EOPNOTSUPP.

  /// The result's data is the link's target.
  virtual int read_link(Operation& operation, const FileId& link, ReadResult& result);
  /// With `if_changed_at`, it returns ECANCELED unless that is the file's `changed`.
  virtual int set_attributes(Operation& operation, const FileId& file, const Changes& changes,
                             std::optional<Time> if_changed_at, BeforeAndAfter& result);
  /// `data` is in the memory that it arrived in. Unless `durable`, it may wait for commit().
  virtual int write(Operation& operation, const FileId& file, std::uint64_t offset, Bytes data,
                    bool durable, WriteResult& result);
  /// Makes a file of any type.
  virtual int create(Operation& operation, const Name& name, const NewFile& file,
                     CreateResult& result);
  /// The result of these two describes the directory that held the name.
  virtual int remove(Operation& operation, const Name& name, BeforeAndAfter& result);
  virtual int remove_directory(Operation& operation, const Name& name, BeforeAndAfter& result);
  virtual int rename(Operation& operation, const Name& from, const Name& to, RenameResult& result);
  virtual int link(Operation& operation, const FileId& file, const Name& name, LinkResult& result);
  /// Sets POSIX ACLs. The access ACL also sets the mode's permission bits.
  virtual int set_acls(Operation& operation, const FileId& file, const AclChanges& changes,
                       std::optional<Metadata>& after);

  // By default, these only get the file's attributes.

  /// Makes all of a file's writes durable. The default suits storage where they always are.
  virtual int commit(Operation& operation, const FileId& file, CommitResult& result);
  /// Which of `wanted` the caller has. W_OK on a directory is the right to change its names.
  virtual int check_access(Operation& operation, const FileId& file, int wanted,
                           AccessResult& result);
  virtual int get_space(Operation& operation, const FileId& file, SpaceResult& result);
  virtual int get_limits(Operation& operation, const FileId& file, LimitsResult& result);
  /// Return EOPNOTSUPP if files can have rights that a POSIX ACL cannot describe.
  virtual int get_acls(Operation& operation, const FileId& file, AclResult& result);

  // The rest are for version 4. By default these two give nothing, so a file ends with its last
  // name, and locks bind only this server's clients.

  virtual int hold(Operation& operation, const FileId& file, std::unique_ptr<Hold>& result);
  /// The server has checked the caller's rights. Only an owner that `writes` takes write locks.
  /// ENOLCK says that there is no room for another.
  virtual int make_lock_owner(Operation& operation, const FileId& file, bool writes,
                              std::unique_ptr<LockOwner>& result);

  // By default, these return EOPNOTSUPP.

  /// As lseek() with SEEK_DATA or SEEK_HOLE.
  virtual int seek(Operation& operation, const FileId& file, std::uint64_t offset, Content wanted,
                   SeekResult& result);
  /// As fallocate(): reserves space for data, which may extend the file, or punches a hole.
  virtual int set_space(Operation& operation, const FileId& file, std::uint64_t offset,
                        std::uint64_t count, Content wanted);
  /// Like write(), it may copy less, and wait for commit().
  virtual int copy(Operation& operation, const Transfer& transfer, WriteResult& result);
  /// As FICLONERANGE. A count of 0 reaches to the end of the source.
  virtual int clone(Operation& operation, const Transfer& transfer);
  /// For these three, ENODATA says that the file lacks the attribute.
  virtual int get_xattr(Operation& operation, const XattrName& name, Bytes& value);
  virtual int set_xattr(Operation& operation, const XattrName& name, Bytes value, XattrMode mode,
                        BeforeAndAfter& result);
  virtual int remove_xattr(Operation& operation, const XattrName& name, BeforeAndAfter& result);
  virtual int list_xattrs(Operation& operation, const FileId& file,
                          std::vector<std::string>& names);
};

}  // namespace rdmarpc::nfs
