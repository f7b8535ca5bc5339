#include "nfs/fs/posix/tree.h"

#include <linux/magic.h>
#include <sodium.h>
#include <sys/vfs.h>

#include <cstdio>

#include "nfs/fs/posix/directory_reader.h"
#include "nfs/fs/posix/identity.h"

namespace rdmarpc::nfs::posix {
namespace {

/// The `kind` of a FileId whose `subkind` and detail are the kernel's handle. Clients keep these.
constexpr std::uint8_t kKernelHandle = 1;

/// Room for the kernel's struct, which ends in a flexible array.
class KernelHandle {
 public:
  KernelHandle() { get()->handle_bytes = FileId::kMaxDetail; }
  file_handle* get() { return reinterpret_cast<file_handle*>(storage_.data()); }
  std::byte* detail() { return &storage_[sizeof(file_handle)]; }

  bool fill(const Node& node) {
    int mount_id = 0;
    return name_to_handle_at(node.fd(), "", get(), &mount_id, AT_EMPTY_PATH) == 0;
  }

 private:
  alignas(file_handle) std::array<std::byte, sizeof(file_handle) + FileId::kMaxDetail> storage_{};
};

bool is_on(const Node& node, long magic) {
  struct statfs system{};
  checked(fstatfs(node.fd(), &system));
  return system.f_type == magic;
}

/// A birth time changes when an overlay copies a file up. From Linux 6.6 it gives a handle that
/// does not, though that cannot be opened, and is too long to carry.
void add_overlay_digest(const Node& node, FileId& id) {
  constexpr int kAtHandleFid = 0x200;
  alignas(file_handle) std::array<unsigned char, sizeof(file_handle) + MAX_HANDLE_SZ> storage{};
  auto* const handle = reinterpret_cast<file_handle*>(storage.data());
  handle->handle_bytes = MAX_HANDLE_SZ;
  int mount_id = 0;
  if (name_to_handle_at(node.fd(), "", handle, &mount_id, AT_EMPTY_PATH | kAtHandleFid) != 0)
    return;
  std::array<unsigned char, crypto_generichash_BYTES_MIN> digest{};
  crypto_generichash(digest.data(), digest.size(), storage.data(), storage.size(), nullptr, 0);
  id.set_detail(std::as_bytes(std::span(digest)));
}

}  // namespace

Tree::Tree(const std::string& path, SecretPlace secret, PathHints& hints, std::uint32_t number)
    : hints_(hints),
      number_(number),
      root_(opened(Descriptor(::open(path.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC)))),
      mount_(opened(root_.try_open(O_RDONLY))),
      secret_(std::move(secret)),
      is_overlay_(is_on(root_, OVERLAYFS_SUPER_MAGIC)),
      // FUSE's last only while the kernel caches the inode.
      has_kernel_handles_(!is_overlay_ && !is_on(root_, FUSE_SUPER_MAGIC) &&
                          KernelHandle().fill(root_)),
      root_id_(id_of(root_)),
      opens_handles_(has_kernel_handles_ && try_open_handle(root_id_)),
      index_(root_, {.is_inside = [this](const Node& directory) { return may_enter(directory); },
                     .trusts_d_ino = has_kernel_handles_}) {}

FileId Tree::id_of(const Node& node) const {
  FileId id{.number = node.inode()};
  if (has_kernel_handles_) {
    KernelHandle handle;
    if (!handle.fill(node)) fail_with_errno();
    id.kind = kKernelHandle;
    id.subkind = static_cast<std::uint16_t>(handle.get()->handle_type);
    id.set_detail({handle.detail(), handle.get()->handle_bytes});
  } else if (is_overlay_) {
    add_overlay_digest(node, id);
  } else if ((node.status().stx_mask & STATX_BTIME) != 0) {
    std::array<std::byte, 12> birth{};
    XdrWriter out(birth);
    out.u64(static_cast<std::uint64_t>(node.status().stx_btime.tv_sec));
    out.u32(node.status().stx_btime.tv_nsec);
    id.set_detail(birth);
  }
  return id;
}

Descriptor Tree::try_open_handle(const FileId& id) const {
  KernelHandle handle;
  handle.get()->handle_type = id.subkind;
  handle.get()->handle_bytes = id.detail_size;
  std::ranges::copy(id.detail(), handle.detail());
  return Descriptor(open_by_handle_at(mount_.get(), handle.get(), O_PATH | O_CLOEXEC));
}

Node Tree::open(const FileId& id) {
  std::optional<Node> node = open_by_hint(id);
  return node ? std::move(*node) : open_without_hint(id);
}

/// As the thread's user, which spares two changes of its capabilities.
std::optional<Node> Tree::open_by_hint(const FileId& id) const {
  PathHints::Path path;  // NOLINT(*-member-init): only what find() fills is used.
  const bool is_root = id == root_id_;
  if (!is_root && hints_.find({number_, id.number}, path) == 0) return std::nullopt;
  Descriptor descriptor = root_.try_descend(is_root ? "." : path.data());
  if (!descriptor) return std::nullopt;
  Node node(std::move(descriptor));
  if (is_root) return node.status().stx_nlink > 0 ? std::optional(std::move(node)) : std::nullopt;
  // A btrfs subvolume has inode numbers of its own.
  const bool may_be_it =
      node.inode() == id.number && (is_overlay_ || node.device() == root_.device());
  if (!may_be_it || id_of(node) != id || hides(node)) return std::nullopt;
  return node;
}

Node Tree::open_without_hint(const FileId& id) {
  const Elevated elevated;
  if (!opens_handles_) {
    std::optional<Node> node = index_.find(id.number);
    if (!node || id_of(*node) != id || hides(*node)) throw Failure(ESTALE);
    locate(*node);
    return std::move(*node);
  }
  Descriptor descriptor = try_open_handle(id);
  require(descriptor || errno != ENOENT, ESTALE);
  Node node(opened(std::move(descriptor)));
  require(node.status().stx_nlink > 0 && locate(node) && !hides(node), ESTALE);
  return node;
}

/// A handle opens its file even after a local user has moved that out of the export.
bool Tree::locate(const Node& node) {
  if (node.same_as(root_)) return true;
  const std::string top = root_.location();
  const std::string place = node.location();
  if (const std::string prefix = top == "/" ? top : top + '/';
      !top.empty() && place.starts_with(prefix)) {
    hints_.note({number_, node.inode()}, std::string_view(place).substr(prefix.size()));
    return true;
  }
  if (!node.is(S_IFDIR)) {
    // The kernel may know no name for a file, or only one of several.
    return top.empty() || place.size() <= 1 || place.ends_with(" (deleted)") ||
           node.status().stx_nlink > 1;
  }
  for (std::optional<Node> above;;) {
    const Node& below = above ? *above : node;
    Descriptor up(openat(below.fd(), "..", O_PATH | O_CLOEXEC));
    if (!up && errno == ENOENT) return false;  // Outside a bind mount.
    Node parent(opened(std::move(up)));
    if (parent.same_as(root_)) return true;
    if (parent.same_as(below)) return false;
    above = std::move(parent);
  }
}

/// A btrfs subvolume is no mount, but has inode numbers of its own.
bool Tree::may_enter(const Node& directory) const {
  return directory.device() == root_.device() && !hides(directory);
}

bool Tree::hides(const Node& node) const {
  return secret_.hidden.contains({node.device(), node.inode()});
}

bool Tree::hides(const Node& directory, const dirent& entry) const {
  // At a mount point and on an overlay, an entry's number is not its file's.
  const bool is_suspect = std::ranges::any_of(secret_.hidden, [&](const auto& hidden) {
    const auto& [inode, name] = hidden;
    return inode.second == entry.d_ino || name == entry.d_name;
  });
  if (!is_suspect || is_dots(entry.d_name)) return false;
  const Elevated elevated;
  struct stat status{};
  if (fstatat(directory.fd(), entry.d_name, &status, AT_SYMLINK_NOFOLLOW) != 0) {
    return secret_.hidden.contains({directory.device(), entry.d_ino});
  }
  return secret_.hidden.contains({status.st_dev, status.st_ino});
}

void Tree::require_movable(const Node& node) const {
  require(!secret_.fixed.contains({node.device(), node.inode()}), EACCES);
}

std::optional<Node> Tree::find_child(const Node& directory, const std::string& name) const {
  Descriptor descriptor = name == ".." && !directory.same_as(root_)
                              ? Descriptor(openat(directory.fd(), "..", O_PATH | O_CLOEXEC))
                              : directory.try_descend(name == ".." ? "." : name.c_str());
  if (!descriptor && errno == ENOENT) return std::nullopt;
  require(descriptor || errno != EXDEV, EACCES);
  Node node(opened(std::move(descriptor)));
  require(node.is(S_IFDIR) ? may_enter(node) : !hides(node), EACCES);
  return node;
}

Node Tree::child(const Node& directory, const std::string& name) {
  std::optional<Node> node = find_child(directory, name);
  if (!node) throw Failure(ENOENT);
  note_name(directory, name, *node);
  return std::move(*node);
}

void Tree::rename(const Node& from, const std::string& old_name, const Node& to,
                  const std::string& new_name) {
  const Node moved = child(from, old_name);
  require_movable(moved);
  const auto held = index_.hold_searches();
  checked(renameat(from.fd(), old_name.c_str(), to.fd(), new_name.c_str()));
  note_hint(to, new_name, moved);
  if (!opens_handles_) index_.note_moved(to, new_name, moved);
}

void Tree::note_name(const Node& directory, const std::string& name, const Node& node) {
  if (is_dots(name)) return;
  note_hint(directory, name, node);
  if (!opens_handles_) index_.remember(directory, name, node);
}

void Tree::note_hint(const Node& directory, std::string_view name, const Node& node) {
  if (directory.same_as(root_)) return hints_.note({number_, node.inode()}, name);
  PathHints::Path path;  // NOLINT(*-member-init): only what is filled is used.
  const std::size_t above = hints_.find({number_, directory.inode()}, path);
  const std::size_t size = above + 1 + name.size();
  if (above == 0 || size >= path.size()) return;
  path.at(above) = '/';
  name.copy(&path.at(above + 1), name.size());
  hints_.note({number_, node.inode()}, {path.data(), size});
}

void Tree::note_removed(const Node& node) {
  hints_.forget({number_, node.inode()});
  if (!opens_handles_) index_.forget(node);
}

}  // namespace rdmarpc::nfs::posix
