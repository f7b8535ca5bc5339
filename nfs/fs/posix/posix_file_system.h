#pragma once

#include "nfs/fs/posix/attributes.h"
#include "nfs/fs/posix/inode_locks.h"
#include "nfs/fs/posix/shared_flushes.h"
#include "nfs/fs/posix/sorted_listings.h"
#include "nfs/fs/posix/tree.h"

namespace rdmarpc::nfs::posix {

/// What all of this host's trees share. For any thread.
struct Host {
  Host(SecretPlace place, Log logger) : secret(std::move(place)), log(std::move(logger)) {}

  /// One path keeps its number, so that it finds its open files again if it is exported anew.
  std::uint32_t number_of(const std::string& path);
  OpenFiles& files_on(dev_t device);

  PathHints hints;
  const SecretPlace secret;
  const Log log;
  Losses losses{log};
  // Connections may take half of a low limit, and calls in progress need descriptors too.
  DescriptorAllowance for_open_files{1024, 8};
  DescriptorAllowance for_held_files{16384, 16};
  DescriptorQuota for_pins{8};
  DescriptorQuota for_lock_owners{8};
  SortedListings listings;
  InodeLocks locks;
  SharedFlushes flushes;

 private:
  std::mutex mutex_;
  std::map<std::string, std::uint32_t> numbers_;
  std::map<dev_t, OpenFiles> files_;
};

/// One directory of this host, and all below it. The kernel checks each caller's rights.
///
/// Every method runs on a worker. Even a read with RWF_NOWAIT can wait for a disk: from Linux 6.12,
/// it starts read-ahead in the calling thread.
class PosixFileSystem final : public FileSystem {
 public:
  /// Throws Failure.
  PosixFileSystem(std::shared_ptr<Host> host, const std::string& path, const LocalOptions& options);

  [[nodiscard]] const Tree& tree() const { return tree_; }
  [[nodiscard]] FileId root() const override { return tree_.root_id(); }
  [[nodiscard]] bool is_replaced() const override;
  [[nodiscard]] std::string storage_name() const override { return tree_.traits().name; }
  [[nodiscard]] std::string path_of(const FileId& file) const override {
    return tree_.last_path_of(file);
  }

  // describing.cpp
  int get_attributes(Operation& operation, const FileId& file, Metadata& result) override;
  int set_attributes(Operation& operation, const FileId& file, const Changes& changes,
                     std::optional<Time> if_changed_at, BeforeAndAfter& result) override;
  int check_access(Operation& operation, const FileId& file, int wanted,
                   AccessResult& result) override;
  int get_space(Operation& operation, const FileId& file, SpaceResult& result) override;
  int get_limits(Operation& operation, const FileId& file, LimitsResult& result) override;

  // acls.cpp
  int get_acls(Operation& operation, const FileId& file, AclResult& result) override;
  int set_acls(Operation& operation, const FileId& file, const AclChanges& changes,
               std::optional<Metadata>& after) override;

  // data.cpp
  int read_link(Operation& operation, const FileId& link, ReadResult& result) override;
  int read(Operation& operation, const FileId& file, std::uint64_t offset, std::size_t count,
           ReadResult& result) override;
  int write(Operation& operation, const FileId& file, std::uint64_t offset, Bytes data,
            bool durable, WriteResult& result) override;
  int commit(Operation& operation, const FileId& file, CommitResult& result) override;

  // locking.cpp
  int hold(Operation& operation, const FileId& file, std::unique_ptr<Hold>& result) override;
  int make_lock_owner(Operation& operation, const FileId& file, bool writes,
                      std::unique_ptr<LockOwner>& result) override;

  // ranges.cpp
  int seek(Operation& operation, const FileId& file, std::uint64_t offset, Content wanted,
           SeekResult& result) override;
  int set_space(Operation& operation, const FileId& file, std::uint64_t offset, std::uint64_t count,
                Content wanted) override;
  int copy(Operation& operation, const Transfer& transfer, WriteResult& result) override;
  int clone(Operation& operation, const Transfer& transfer) override;

  // xattrs.cpp
  int get_xattr(Operation& operation, const XattrName& name, Bytes& value) override;
  int set_xattr(Operation& operation, const XattrName& name, Bytes value, XattrMode mode,
                BeforeAndAfter& result) override;
  int remove_xattr(Operation& operation, const XattrName& name, BeforeAndAfter& result) override;
  int list_xattrs(Operation& operation, const FileId& file,
                  std::vector<std::string>& names) override;

  // naming.cpp
  int look_up(Operation& operation, const Name& name, LookUpResult& result) override;
  int remove(Operation& operation, const Name& name, BeforeAndAfter& result) override;
  int remove_directory(Operation& operation, const Name& name, BeforeAndAfter& result) override;
  int rename(Operation& operation, const Name& from, const Name& to, RenameResult& result) override;
  int link(Operation& operation, const FileId& file, const Name& name, LinkResult& result) override;

  // creating.cpp and listing.cpp
  int create(Operation& operation, const Name& name, const NewFile& file,
             CreateResult& result) override;
  int list(Operation& operation, const FileId& directory, std::uint64_t cookie,
           Listing& result) override;

 private:
  enum class Use : std::uint8_t { kRead, kWrite };

  /// Runs `work` with the caller's identity, and returns the error that it throws, or 0. It may run
  /// again after a shortage, so it must throw nothing once it has changed something, unless it is
  /// the flush of that change that fails.
  template <typename Work>
  int as_caller(const Operation& operation, Work work) {
    return files_.run_with_room(
        [&] {
          act_as(identity_of(operation.caller));
          work();
        },
        [&] { return tree_.release_descriptors(); });
  }

  // These throw Failure.
  Node open_directory(const FileId& id);
  /// Opens a regular file's data, if the caller may use it so.
  std::shared_ptr<OpenFile> open_data(const Operation& operation, const Node& node,
                                      const FileId& id, Use use);
  /// For a caller whose rights have been checked.
  Descriptor open_regardless(const Operation& operation, const Node& node, int flags);
  /// Runs `change` with the file's descriptor, and makes that durable if asked to. Returns the
  /// count of losses from before.
  template <typename Change>
  std::uint64_t change_data(const Operation& operation, const FileId& file, bool durable,
                            std::optional<Metadata>& after, Change change) {
    Node node = tree_.open(file);
    const std::shared_ptr<OpenFile> target = open_data(operation, node, file, Use::kWrite);
    // Both from before the change, so that a flush that fails meanwhile counts against it.
    const std::uint64_t losses = host_->losses.count();
    const std::uint64_t failures = target->failures();
    {
      const InodeLocks::Guard guard(host_->locks, node, InodeLocks::Mode::kShared);
      change(target->fd());
      target->mark_dirty();
      after = after_change(node);
    }
    if (const int error = durable ? target->flush(host_->losses, failures) : 0)
      throw Failure(error);
    return losses;
  }
  void change_xattr(const XattrName& name, BeforeAndAfter& result,
                    const std::function<int(const char* path, const char* name)>& change);
  /// Makes a file of any type durable, with its attributes.
  void flush(const Node& node);
  /// Finds the file that has the name now, and gives it its attributes.
  Node set_up(const Operation& operation, const Node& directory, const std::string& name,
              const NewFile& file, bool is_new);
  void unlink(const Name& name, int flags, BeforeAndAfter& result);
  /// Nothing on a shared file system: another host's change could come between it and ours.
  std::optional<Metadata> reportable_before(Node& node) const;
  /// For a file that is about to lose a name.
  void prepare_unlink(const Node& node);
  /// For a file that has lost a name. Holding `node` keeps its inode number from being reused.
  void note_unlinked(Node& node);

  std::shared_ptr<Host> host_;
  std::string path_;
  std::uint32_t number_;
  Tree tree_;
  OpenFiles& files_;
};

}  // namespace rdmarpc::nfs::posix
