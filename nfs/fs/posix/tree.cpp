#include "nfs/fs/posix/tree.h"

#include <cstdio>

#include "nfs/fs/posix/directory_reader.h"
#include "nfs/fs/posix/identity.h"
#include "nfs/fs/posix/mount_table.h"

namespace rdmarpc::nfs::posix {
namespace {

/// After its last use. Where inodes do not last, a file that is no longer held can go stale.
constexpr std::chrono::minutes kHoldingTime{5};
constexpr std::chrono::minutes kHoldingTimeForThisRun = std::chrono::hours(24);

/// Nothing outside a bind mount.
std::optional<Node> ancestor_of(const Node& directory, int levels) {
  std::string path;
  for (int level = 0; level < levels; ++level) path += "../";
  Descriptor up(openat(directory.fd(), path.c_str(), O_PATH | O_CLOEXEC));
  if (!up && errno == ENOENT) return std::nullopt;
  return Node(opened(std::move(up)));
}

}  // namespace

Tree::Tree(const std::string& path, const LocalOptions& options, Common common,
           std::uint32_t number)
    : hints_(common.hints),
      number_(number),
      root_(opened(Descriptor(::open(path.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC)))),
      mount_(opened(root_.try_open(O_RDONLY))),
      secret_(common.secret),
      traits_(root_, options),
      ids_(root_, traits_),
      mount_points_(root_) {
  if (traits_.is_overlay) root_.number_tree(Numbering::kByLayerAndInode);
  if (traits_.is_fuse && !traits_.has_lasting_inodes) root_.number_tree(Numbering::kByKernelHandle);
  root_id_ = id_of(root_);
  if (ids_.has_kernel_handles() && FileIds::try_open(mount_, root_id_)) return;
  index_ = std::make_unique<NameIndex>(
      root_,
      NameIndex::Options{.is_inside = [this](const Node& inner) { return may_enter(inner); },
                         .trusts_d_ino = ids_.has_kernel_handles() ||
                                         (traits_.is_gluster && traits_.has_lasting_inodes)});
  // Each time that the process's table of descriptors grows, calls wait for several milliseconds.
  const Descriptor growth(
      fcntl(root_.fd(), F_DUPFD_CLOEXEC, common.for_held_files.for_each_table()));
  held_ = std::make_unique<HeldFiles>(
      common.for_held_files, traits_.has_lasting_inodes ? kHoldingTime : kHoldingTimeForThisRun,
      [this](std::uint64_t removed) { forget(removed); });
}

FileId Tree::hand_out(Node& node) {
  const FileId id = id_of(node);
  if (held_) held_->hold(node, id);
  return id;
}

std::string Tree::last_path_of(const FileId& id) const {
  PathHints::Path path{};
  hints_.find({number_, id.number}, path);
  return path.data();
}

Node Tree::open(const FileId& id) {
  require(id.kind != kMountPoint, EACCES);
  std::optional<Node> node = open_by_hint(id);
  if (!node) {
    if (std::optional<Node> removed = open_removed(id)) return std::move(*removed);
  }
  if (!node) node = index_ ? open_by_index(id) : open_by_handle(id);
  if (held_ && id != root_id_) held_->hold(*node, id);
  return std::move(*node);
}

/// As the thread's user, which spares two changes of its capabilities.
std::optional<Node> Tree::open_by_hint(const FileId& id) const {
  PathHints::Path path;  // NOLINT(*-member-init): only what find() fills is used.
  const bool is_root = id == root_id_;
  if (!is_root && hints_.find({number_, id.number}, path) == 0) return std::nullopt;
  Descriptor descriptor = root_.try_descend(is_root ? "." : path.data());
  if (!descriptor) return std::nullopt;
  Node node = root_.adopt(std::move(descriptor));
  if (is_root) return node.status().stx_nlink > 0 ? std::optional(std::move(node)) : std::nullopt;
  // A btrfs subvolume has inode numbers of its own.
  const bool may_be_it =
      node.number() == id.number && (traits_.is_overlay || node.device() == root_.device());
  if (!may_be_it || id_of(node) != id || hides(node)) return std::nullopt;
  return node;
}

std::optional<Node> Tree::open_removed(const FileId& id) {
  Descriptor descriptor = pinned_.find(id);
  std::optional<Node> node;
  if (descriptor) if_possible([&] { node = root_.adopt(std::move(descriptor)); });
  return node && node->status().stx_nlink == 0 ? std::move(node) : std::nullopt;
}

Node Tree::open_by_handle(const FileId& id) {
  const Elevated elevated;
  Descriptor descriptor = FileIds::try_open(mount_, id);
  require(descriptor || errno != ENOENT, ESTALE);
  Node node(opened(std::move(descriptor)));
  require(node.status().stx_nlink > 0 && locate(node).value_or(true) && !hides(node), ESTALE);
  return node;
}

Node Tree::open_by_index(const FileId& id) {
  const Elevated elevated;
  std::optional<Node> node = index_->find_without_search(id.number);
  if (!node) node = open_held(id);
  if (!node) node = index_->find(id.number);
  if (!node || id_of(*node) != id || hides(*node)) throw Failure(ESTALE);
  locate(*node);
  return std::move(*node);
}

/// Nothing if only a search can tell.
std::optional<Node> Tree::open_held(const FileId& id) {
  Descriptor descriptor = held_->find(id);
  if (!descriptor) return std::nullopt;
  std::optional<Node> node;
  // A FUSE server that goes by paths loses a file that is renamed behind its back.
  const int error = error_of([&] { node = root_.adopt(std::move(descriptor)); });
  if (error == ENOENT || error == ESTALE) return std::nullopt;
  if (!node) throw Failure(error);
  require(node->status().stx_nlink > 0, ESTALE);
  const std::optional<bool> is_inside = locate(*node);
  require(is_inside != false, ESTALE);
  return is_inside ? std::move(node) : std::nullopt;
}

/// A handle opens its file even after a local user has moved that out of the export.
std::optional<bool> Tree::locate(const Node& node) {
  if (node.same_as(root_)) return true;
  const std::string top = root_.location();
  const std::string place = node.location();
  if (const std::string path = path_below(top, place); !path.empty()) {
    hints_.note({number_, node.number()}, path);
    return true;
  }
  if (node.is(S_IFDIR)) return is_below_root(node);
  // The kernel may know no name for a file, or only one of several.
  const bool is_unsure = top.empty() || place.size() <= 1 || place.ends_with(" (deleted)") ||
                         node.status().stx_nlink > 1;
  return is_unsure ? std::nullopt : std::optional(false);
}

bool Tree::is_below_root(const Node& directory) const {
  constexpr int kStride = 1000;
  const std::string top = root_.location();
  std::optional<Node> above;
  // A path that is too long to tell is longer than the root's, so it has not passed that.
  while (!top.empty()) {
    std::optional<Node> far = ancestor_of(above ? *above : directory, kStride);
    if (!far) break;
    const std::string place = far->location();
    if (!path_below(top, place).empty()) return true;
    if (!place.empty()) break;
    above = std::move(far);
  }
  while (true) {
    const Node& below = above ? *above : directory;
    std::optional<Node> parent = ancestor_of(below, 1);
    if (!parent || parent->same_as(below)) return false;
    if (parent->same_as(root_)) return true;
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

bool Tree::hides(const Node& directory, const DirectoryEntry& entry) const {
  // At a mount point and on an overlay, an entry's number is not its file's.
  const bool is_suspect = std::ranges::any_of(secret_.hidden, [&](const auto& hidden) {
    const auto& [inode, name] = hidden;
    return inode.second == entry.number || name == entry.name;
  });
  if (!is_suspect || is_dots(entry.name)) return false;
  const Elevated elevated;
  struct stat status{};
  if (fstatat(directory.fd(), std::string(entry.name).c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) {
    return secret_.hidden.contains({directory.device(), entry.number});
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
  if (!descriptor && errno == EXDEV) throw AtMountPoint();
  Node node = root_.adopt(opened(std::move(descriptor)));
  require(!hides(node), EACCES);
  if (node.is(S_IFDIR) && !may_enter(node)) throw AtMountPoint();
  return node;
}

Node Tree::child(const Node& directory, const std::string& name) {
  std::optional<Node> node = find_child(directory, name);
  if (!node) throw Failure(ENOENT);
  note_name(directory, name, *node);
  return std::move(*node);
}

Node Tree::rename(const Node& from, const std::string& old_name, const Node& to,
                  const std::string& new_name) {
  Node moved = child(from, old_name);
  require_movable(moved);
  const auto no_search = index_ ? index_->hold_searches() : NameIndex::SearchHold();
  checked(renameat(from.fd(), old_name.c_str(), to.fd(), new_name.c_str()));
  note_hint(to, new_name, moved);
  if (index_) index_->note_moved(to, new_name, moved);
  return moved;
}

void Tree::note_name(const Node& directory, const std::string& name, const Node& node) {
  if (is_dots(name)) return;
  note_hint(directory, name, node);
  if (index_) index_->remember(directory, name, node);
}

void Tree::note_hint(const Node& directory, std::string_view name, const Node& node) {
  if (directory.same_as(root_)) return hints_.note({number_, node.number()}, name);
  PathHints::Path path;  // NOLINT(*-member-init): only what is filled is used.
  const std::size_t above = hints_.find({number_, directory.number()}, path);
  const std::size_t size = above + 1 + name.size();
  if (above == 0 || size >= path.size()) return;
  path.at(above) = '/';
  name.copy(&path.at(above + 1), name.size());
  hints_.note({number_, node.number()}, {path.data(), size});
}

void Tree::note_removed(std::uint64_t number) {
  forget(number);
  if (held_) held_->release(number);
}

void Tree::forget(std::uint64_t number) {
  hints_.forget({number_, number});
  ids_.note_removed(number);
  if (index_) index_->forget(number);
}

}  // namespace rdmarpc::nfs::posix
