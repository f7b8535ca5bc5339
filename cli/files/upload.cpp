// cp to the server.
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/files/acl.h"
#include "cli/files/copy.h"
#include "cli/files/files.h"
#include "cli/files/replacement.h"

namespace rdmarpc::cli {
namespace {

using nfs::FileType;

constexpr std::uint64_t kStatBlockBytes = 512;
constexpr int kMaxRemoteLinks = 40;

/// With `follow`, a pipe or a device is read as a file is.
Item local_item(const std::filesystem::path& path, bool follow) {
  if (path == "-") return {path, {.attributes = {.mode = DEFFILEMODE}}};
  struct stat status{};
  if ((follow ? stat : lstat)(path.c_str(), &status) != 0) fail_local("read", path);
  FileType type = follow || S_ISREG(status.st_mode) ? FileType::kRegular : FileType::kFifo;
  if (S_ISDIR(status.st_mode)) type = FileType::kDirectory;
  if (S_ISLNK(status.st_mode)) type = FileType::kSymlink;
  // A copy does not get its source's ACL, so its mode must not give more than that does.
  const bool may_have_acl = S_ISREG(status.st_mode) || S_ISDIR(status.st_mode);
  const std::uint32_t mode =
      may_have_acl ? mode_within(read_acl(path, status.st_mode)) : status.st_mode;
  return {path,
          {.attributes = {.type = type,
                          .mode = mode,
                          .size = static_cast<std::uint64_t>(status.st_size),
                          .used = static_cast<std::uint64_t>(status.st_blocks) * kStatBlockBytes}}};
}

class Upload {
 public:
  Upload(const nfs::Mount& mount, Copy& copy) : mount_(mount), copy_(copy) {}

  void survey(Item& item) {
    if (!item.is(FileType::kDirectory)) return;
    for (const std::filesystem::path& path : list_directory(item.path)) {
      copy_.for_one_file([&] {
        Item child = local_item(path, false);
        survey(child);
        item.children.push_back(std::move(child));
      });
    }
  }

  /// `is_new` says that the directory of `to` was made by this copy.
  void send(const Item& item, const RemoteName& to, bool is_new) {
    const std::optional<nfs::File> old = is_new ? std::nullopt : existing(to);
    if (item.is(FileType::kDirectory)) return send_directory(item, to, old);
    if (item.is(FileType::kRegular)) return send_file(item, to, old);
    if (!item.is(FileType::kSymlink)) refuse_special(item);
    if (old) check_replaceable(mount_, *old, to.path);
    RemoteFile link(mount_, to);
    link.create_symlink(link_target(item.path));
    link.commit();
  }

 private:
  [[nodiscard]] std::optional<nfs::File> existing(const RemoteName& to) const {
    // Linux never looks up ".", so a server need not know it.
    if (to.name == ".")
      return nfs::File{to.directory, value_or_fail(mount_.stat(to.directory), "create", to.path)};
    Result<nfs::File> found = mount_.look_up(to.directory, to.name);
    if (!found && found.error().code == std::errc::no_such_file_or_directory) return std::nullopt;
    return value_or_fail(std::move(found), "create", to.path);
  }

  void send_file(const Item& item, const RemoteName& to, const std::optional<nfs::File>& old) {
    std::optional<Replacement> replacement;
    if (old && old->attributes.type != FileType::kSymlink) replacement.emplace(mount_, to, *old);
    RemoteFile file(mount_, to);
    InputFile input(item.path);
    const nfs::File& made =
        file.create(replacement ? Replacement::kStagingMode : copy_.mode_for(item));
    const Layout layout = send_data(item, input, made.handle, to.path);
    if (replacement) return replacement->finish(file, layout);
    file.commit();
  }

  Layout send_data(const Item& item, InputFile& input, const nfs::Handle& file,
                   const std::string& path) {
    Layout layout;
    nfs::Writer writer = mount_.writer(file);
    std::uint64_t end = 0;
    const auto send_extent = [&](Extent extent) {
      copy_.count(extent.offset - end);
      const auto fill = [&](MutableBytes memory) {
        PostponedSignals::check();
        const std::size_t size =
            input.read(memory.first(std::min(memory.size(), extent.size))).size();
        extent.size -= size;
        copy_.count(size);
        return size;
      };
      const std::uint64_t size =
          value_or_fail(writer.write_from(extent.offset, fill), "write", path);
      if (size > 0) layout.extents.push_back({extent.offset, size});
      end = extent.offset + size;
      return extent.size == 0;
    };
    if (!item.is_sparse()) send_extent({0, UINT64_MAX});
    bool ends_in_hole = item.is_sparse();
    while (ends_in_hole) {
      const std::optional<Extent> extent = input.seek_data(end);
      if (!extent) break;
      ends_in_hole = send_extent(*extent);
    }
    value_or_fail(writer.commit(), "write", path);
    layout.size = ends_in_hole ? std::max(end, input.size().value_or(0)) : end;
    if (layout.size > end)
      value_or_fail(mount_.set_attributes(file, {.size = layout.size}), "write", path);
    return layout;
  }

  void send_directory(const Item& item, const RemoteName& to, const std::optional<nfs::File>& old) {
    const std::uint32_t mode = copy_.mode_for(item);
    Result<nfs::File> made =
        old ? *old : mount_.make_directory(to.directory, to.name, mode | S_IRWXU);
    const bool is_new = !old && made;
    if (!made && made.error().code == std::errc::file_exists)
      made = mount_.look_up(to.directory, to.name);
    const nfs::File directory = value_or_fail(std::move(made), "create", to.path);
    if (directory.attributes.type != FileType::kDirectory) {
      fail_remote("create", to.path, {ErrorKind::kFailed, "it exists, and is not a directory"});
    }
    for (const Item& child : item.children) {
      const std::string name = child.path.filename();
      copy_.for_one_file(
          [&] { send(child, {directory.handle, name, to.path + '/' + name}, is_new); });
    }
    if (!old && (mode & S_IRWXU) != S_IRWXU) {
      const std::uint32_t final = with_owner_bits(directory.attributes.mode, mode);
      value_or_fail(mount_.set_attributes(directory.handle, {.mode = final}), "change", to.path);
    }
  }

  const nfs::Mount& mount_;
  Copy& copy_;
};

/// As for cp: inside `to` if that is a directory, and through a link that has the name.
RemoteName destination(const nfs::Mount& mount, const std::string& to, const Item& top,
                       const Copy& copy) {
  std::filesystem::path path = to;
  const Result<nfs::File> given = mount.find(to);
  if (!given && given.error().code != std::errc::no_such_file_or_directory)
    fail_remote("create", to, given.error());
  if (given ? given->attributes.type == FileType::kDirectory
            : to.ends_with('/') && !top.is(FileType::kDirectory)) {
    if (top.path == "-")
      throw Failure(ExitCode::kUsage, "standard input needs a file's name to go to");
    path /= copy.name();
  }
  for (int links = 0;; ++links) {
    if (!path.has_filename()) path = path.parent_path();
    const nfs::File parent =
        value_or_fail(mount.find((path.parent_path() / "").native()), "create", path.native());
    const Result<nfs::File> there = mount.look_up(parent.handle, path.filename().native());
    if (!there || there->attributes.type != FileType::kSymlink || !top.is(FileType::kRegular)) {
      return {parent.handle, path.filename(), path};
    }
    if (links == kMaxRemoteLinks) fail_remote("create", to, {ErrorKind::kFailed, "too many links"});
    path =
        path.parent_path() / value_or_fail(mount.read_link(there->handle), "read", path.native());
  }
}

}  // namespace

void upload(const nfs::Mount& mount, const std::string& from, const std::string& to,
            bool recursive) {
  Item top = local_item(from, !recursive);
  Copy copy(top, recursive);
  const RemoteName place = destination(mount, to, top, copy);
  Upload upload(mount, copy);
  upload.survey(top);
  copy.start(top);
  upload.send(top, place, false);
  copy.finish();
}

}  // namespace rdmarpc::cli
