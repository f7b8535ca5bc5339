// A file system in this process's memory. It has no devices, and ignores the sticky bit.
#pragma once

#include <rdmarpc/nfs_file_system.h>

#include <map>
#include <mutex>
#include <string>
#include <system_error>
#include <vector>

namespace example {
using namespace rdmarpc::nfs;

class MemoryFs final : public FileSystem {
 public:
  MemoryFs() { make_directory(make_inode(FileType::kDirectory, 0777, {}), kRoot); }

  [[nodiscard]] FileId root() const override { return {kRoot}; }
  /// Nothing here waits for a disk, so no call needs a worker.
  [[nodiscard]] bool tries_without_waiting(Method /*method*/) const override { return true; }

  int get_attributes(Operation& /*op*/, const FileId& file, Metadata& result) override {
    return locked([&] { result = find(file).metadata(); });
  }

  int look_up(Operation& op, const Name& name, LookUpResult& result) override {
    return locked([&] {
      const Inode& file = child(open_directory(op, name.directory, X_OK), name.text);
      result = {{file.file_id}, file.metadata()};
    });
  }

  int list(Operation& op, const FileId& id, std::uint64_t cookie, Listing& result) override {
    return locked([&] {
      Inode& parent = open_directory(op, id, R_OK);
      require(cookie <= last_number_, ESPIPE);
      result.directory = parent;
      const bool may_search = (rights_by_mode(parent, op.caller) & X_OK) != 0;
      for (auto at = parent.names.upper_bound(cookie); at != parent.names.end(); ++at) {
        const Inode& file = child(parent, at->second);
        const DirectoryEntry bare{at->second, file.file_id, at->first};
        const DirectoryEntry full{bare.name, bare.number, bare.cookie, FileId{bare.number}, file};
        if (!result.add(may_search ? full : bare)) return;
      }
      result.at_end = true;
    });
  }

  int read(Operation& op, const FileId& id, std::uint64_t offset, std::size_t count,
           ReadResult& result) override {
    return locked([&] { lend(op, open_data(op, id, R_OK), offset, count, result); });
  }

  int read_link(Operation& op, const FileId& id, ReadResult& result) override {
    return locked([&] {
      require(find(id).type == FileType::kSymlink, EINVAL);
      lend(op, find(id), 0, SIZE_MAX, result);
    });
  }

  int write(Operation& op, const FileId& id, std::uint64_t offset, rdmarpc::Bytes data,
            bool /*durable*/, WriteResult& result) override {
    return locked([&] {
      Inode& file = open_data(op, id, W_OK);
      if (!data.empty()) store(file, offset, data, std::max(file.size, offset + data.size()));
      result = {.count = data.size(), .after = file};
    });
  }

  int set_attributes(Operation& op, const FileId& id, const Changes& changes,
                     std::optional<Time> if_changed_at, BeforeAndAfter& result) override {
    return locked([&] {
      Inode& file = find(id);
      require(!if_changed_at || if_changed_at == file.changed, ECANCELED);
      const bool is_root = op.caller.uid == 0;
      const bool only_resizes = !changes.mode && !changes.accessed && changes.size &&
                                changes.modified.value_or(kNow) == kNow;
      require(is_root || op.caller.uid == file.uid || only_resizes, EPERM);
      require(is_root || changes.uid.value_or(file.uid) == file.uid, EPERM);
      require(is_root || changes.gid.value_or(file.gid) == file.gid, EPERM);
      if (changes.size) open_data(op, id, W_OK);
      result.before = file;
      result.after = apply(file, changes);
    });
  }

  int create(Operation& op, const Name& name, const NewFile& wanted,
             CreateResult& result) override {
    return locked([&] {
      Inode& parent = open_directory(op, name.directory, W_OK | X_OK);
      const bool is_taken = parent.entries.contains(name.text);
      const Inode& file = is_taken ? keep(op, child(parent, name.text), wanted)
                                   : make(op, parent, name.text, wanted);
      result = {FileId{file.file_id}, file, {.after = parent}};
    });
  }

  int remove(Operation& op, const Name& name, BeforeAndAfter& result) override {
    return locked([&] { result.after = unlink(op, name, false); });
  }

  int remove_directory(Operation& op, const Name& name, BeforeAndAfter& result) override {
    return locked([&] { result.after = unlink(op, name, true); });
  }

  int link(Operation& op, const FileId& id, const Name& name, LinkResult& result) override {
    return locked([&] {
      Inode& parent = open_directory(op, name.directory, W_OK | X_OK);
      require(!find(id).is_directory(), EISDIR);
      require(!parent.entries.contains(name.text), EEXIST);
      result = {attach(parent, name.text, find(id)), {.after = parent}};
    });
  }

  int rename(Operation& op, const Name& from, const Name& to, RenameResult& result) override {
    return locked([&] {
      Inode& source = open_directory(op, from.directory, W_OK | X_OK);
      Inode& target = open_directory(op, to.directory, W_OK | X_OK);
      Inode& file = child(source, from.text);
      for (const Inode* above = &target; above->file_id != kRoot; above = &child(*above, "..")) {
        require(above != &file, EINVAL);  // It would be inside itself.
      }
      if (target.entries.contains(to.text)) {
        if (&child(target, to.text) == &file) return;
        unlink(op, to, file.is_directory());
      }
      attach(target, to.text, file);
      detach(source, from.text);
      if (file.is_directory()) {
        detach(file, "..");
        attach(file, "..", target);
      }
      result = {{.after = source}, {.after = target}};
    });
  }

 private:
  static constexpr std::uint64_t kRoot = 1;
  static constexpr std::uint64_t kMaxFileBytes = 1 << 30;
  using Content = std::vector<std::byte>;

  struct Link {
    std::uint64_t inode;
    std::uint64_t cookie;
  };
  struct Inode : Metadata {
    [[nodiscard]] const Metadata& metadata() const { return *this; }
    [[nodiscard]] bool is_directory() const { return type == FileType::kDirectory; }
    std::shared_ptr<Content> content = std::make_shared<Content>();
    std::map<std::string, Link, std::less<>> entries;  // With "." and "..".
    std::map<std::uint64_t, std::string> names;        // The same, by cookie.
  };

  static Time now() { return std::chrono::system_clock::now(); }
  static void require(bool condition, int error) {
    if (!condition) throw std::system_error(error, std::generic_category());
  }
  template <typename Work>
  int locked(Work work) try {
    const std::scoped_lock lock(mutex_);
    work();
    return 0;
  } catch (const std::system_error& failure) {
    return failure.code().value();
  }

  Inode& find(const FileId& id) {
    require(inodes_.contains(id.number), ESTALE);
    return inodes_[id.number];
  }
  Inode& child(const Inode& parent, std::string_view name) {
    require(parent.entries.contains(name), ENOENT);
    return inodes_.at(parent.entries.find(name)->second.inode);
  }
  Inode& open_directory(const Operation& op, const FileId& id, int rights) {
    Inode& found = find(id);
    require(found.is_directory(), ENOTDIR);
    require((rights_by_mode(found, op.caller) & rights) == rights, EACCES);
    return found;
  }
  /// The owner always may: a client can hold a file open that its mode no longer allows.
  Inode& open_data(const Operation& op, const FileId& id, int right) {
    Inode& file = find(id);
    require(file.type == FileType::kRegular, file.is_directory() ? EISDIR : EINVAL);
    require(op.caller.uid == file.uid || (rights_by_mode(file, op.caller) & right) != 0, EACCES);
    return file;
  }

  /// The reply is sent from the file's own memory, which it keeps alive until then.
  static void lend(Operation& op, const Inode& file, std::uint64_t offset, std::size_t count,
                   ReadResult& result) {
    const rdmarpc::Bytes rest = rdmarpc::Bytes(*file.content).subspan(std::min(offset, file.size));
    op.on_release([lent = file.content] {});
    result = {rest.first(std::min(count, rest.size())), count >= rest.size(), file.metadata()};
  }
  static void store(Inode& file, std::uint64_t offset, rdmarpc::Bytes data, std::uint64_t size) {
    require(size <= kMaxFileBytes, EFBIG);
    const bool is_lent = file.content.use_count() > 1;
    if (is_lent) file.content = std::make_shared<Content>(*file.content);
    file.content->resize(size);
    std::ranges::copy(data, file.content->data() + offset);
    file.size = file.used = size;
    file.modified = file.changed = now();
  }
  static Inode& apply(Inode& file, const Changes& changes) {
    if (changes.size && file.type == FileType::kRegular) store(file, 0, {}, *changes.size);
    file.mode = changes.mode.value_or(file.mode);
    file.uid = changes.uid.value_or(file.uid);
    file.gid = changes.gid.value_or(file.gid);
    file.changed = now();
    file.accessed = changes.accessed == kNow ? now() : changes.accessed.value_or(file.accessed);
    file.modified = changes.modified == kNow ? now() : changes.modified.value_or(file.modified);
    return file;
  }

  Inode& make_inode(FileType type, std::uint32_t mode, const Credentials& owner) {
    Inode& file = inodes_[++last_number_];
    static_cast<Attributes&>(file) = {type, mode,         0,     owner.uid, owner.gid, 0,
                                      0,    last_number_, now(), now(),     now()};
    return file;
  }
  void make_directory(Inode& made, std::uint64_t parent) {
    attach(made, ".", made);
    attach(made, "..", inodes_.at(parent));
  }
  Inode& make(const Operation& op, Inode& parent, std::string_view name, const NewFile& wanted) {
    const bool is_device =
        wanted.type == FileType::kBlockDevice || wanted.type == FileType::kCharacterDevice;
    require(!is_device, EOPNOTSUPP);
    Changes changes = wanted.attributes;
    require(changes.size.value_or(0) <= kMaxFileBytes, EFBIG);
    if (op.caller.uid != 0) changes.uid = changes.gid = std::nullopt;
    Inode& file = make_inode(wanted.type, 0700, op.caller);
    if (file.is_directory()) make_directory(file, parent.file_id);
    store(file, 0, std::as_bytes(std::span(wanted.target)), wanted.target.size());
    return attach(parent, name, apply(file, changes));
  }
  Inode& keep(const Operation& op, Inode& file, const NewFile& wanted) {
    const Changes& asked = wanted.attributes;
    const bool is_repeat = wanted.if_taken == IfTaken::kKeepIfRepeat && file.size == 0 &&
                           asked.accessed == file.accessed && asked.modified == file.modified;
    require(file.type == FileType::kRegular, EEXIST);
    require(wanted.if_taken == IfTaken::kKeep || is_repeat, EEXIST);
    if (!asked.size) return file;
    return apply(open_data(op, {file.file_id}, W_OK), {.size = asked.size});
  }

  Inode& attach(Inode& holder, std::string_view name, Inode& named) {
    holder.names.emplace(++last_number_, name);
    holder.entries.emplace(name, Link{named.file_id, last_number_});
    ++named.links;
    holder.modified = holder.changed = named.changed = now();
    return named;
  }
  void detach(Inode& parent, std::string_view name) {
    const Link link = parent.entries.extract(parent.entries.find(name)).mapped();
    parent.names.erase(link.cookie);
    Inode& file = inodes_.at(link.inode);
    parent.modified = parent.changed = file.changed = now();
    if (--file.links == 0) inodes_.erase(link.inode);
  }
  Inode& unlink(const Operation& op, const Name& name, bool is_directory) {
    Inode& parent = open_directory(op, name.directory, W_OK | X_OK);
    Inode& file = child(parent, name.text);
    require(file.is_directory() == is_directory, is_directory ? ENOTDIR : EISDIR);
    require(file.entries.size() <= 2, ENOTEMPTY);
    if (is_directory) {
      for (const char* dots : {".", ".."}) detach(file, dots);
    }
    detach(parent, name.text);
    return parent;
  }

  std::mutex mutex_;
  std::map<std::uint64_t, Inode> inodes_;
  std::uint64_t last_number_ = 0;  // For inodes and cookies, so that neither is ever used again.
};

}  // namespace example
