// cp to the server.
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/files/acl.h"
#include "cli/files/copy.h"
#include "cli/files/files.h"
#include "cli/files/kept_attributes.h"
#include "cli/files/replacement.h"
#include "proto/text.h"

namespace rdmarpc::cli {
namespace {

using nfs::FileType;

constexpr int kMaxRemoteLinks = 40;

/// With `follow`, a pipe or a device is read as a file is.
Item local_item(const std::filesystem::path& path, bool follow) {
  if (path == "-")
    return {.path = path, .file = {.attributes = {.mode = DEFFILEMODE}}, .is_stream = true};
  struct stat status{};
  if ((follow ? stat : lstat)(path.c_str(), &status) != 0) fail_local("read", path);
  Item item{path, {{}, attributes_of(status)}, status.st_dev};
  nfs::Attributes& attributes = item.file.attributes;
  // A copy does not get its source's ACL, so its mode must not give more than that does.
  if (item.is(FileType::kRegular) || item.is(FileType::kDirectory))
    attributes.mode &= mode_within(read_acl(path, status.st_mode)) | ~std::uint32_t{ACCESSPERMS};
  item.is_stream = follow && item.is(FileType::kFifo);
  if (item.is_stream) attributes.type = FileType::kRegular;
  return item;
}

/// Another file's content must not get the owner and the mode that the survey saw.
void check_is_surveyed(const Item& item, const InputFile& input) {
  const struct stat now = input.status();
  const nfs::Attributes& seen = item.file.attributes;
  if (now.st_dev == item.device && now.st_ino == seen.file_id && now.st_uid == seen.uid &&
      now.st_gid == seen.gid && (seen.mode & ~now.st_mode) == 0) {
    return;
  }
  throw Failure(
      ExitCode::kFailed,
      fmt::format("cannot copy {}: it, its owner or its mode was replaced during the copy",
                  in_quotes(item.path.native())));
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

  /// `is_new` says that the directory of `to` was made by this copy. `depth` is 1 for a source.
  void send(const Item& item, const RemoteName& to, bool is_new, std::size_t depth) {
    const std::optional<nfs::File> old = is_new ? std::nullopt : existing(to);
    if (item.is(FileType::kDirectory)) return send_directory(item, to, old, depth);
    if (item.is(FileType::kRegular)) return send_regular(item, to, old);
    if (!item.is(FileType::kSymlink)) refuse_special(item);
    send_symlink(item, to, old);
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

  /// What -p and -u ask for. A time that NFS cannot carry is reported, and the rest is kept.
  Result<> keep(nfs::Changes wanted, const nfs::File& copy, const std::string& path) {
    const auto apply = [&](const nfs::Changes& changes) {
      return mount_.set_attributes(copy.handle, changes);
    };
    Result<> kept = keep_attributes(wanted, copy.attributes, apply);
    if (kept || kept.error().kind != ErrorKind::kInvalid) return kept;
    copy_.for_one_file([&] {
      fail_remote("keep the times of", path, {ErrorKind::kFailed, kept.error().message});
    });
    wanted.accessed = wanted.modified = std::nullopt;
    return keep_attributes(wanted, copy.attributes, apply);
  }

  void keep_or_fail(const nfs::Changes& wanted, const nfs::File& copy, const std::string& path) {
    value_or_fail(keep(wanted, copy, path), "keep the mode and times of", path);
  }

  void send_symlink(const Item& item, const RemoteName& to, const std::optional<nfs::File>& old) {
    const std::string target = link_target(item.path);
    if (old && copy_.options().updates && old->attributes.type == FileType::kSymlink) {
      const Result<std::string> old_target = mount_.read_link(old->handle);
      if (old_target && *old_target == target) return;
    }
    if (old) check_replaceable(mount_, *old, to.path);
    RemoteFile link(mount_, to);
    link.create_symlink(target);
    nfs::Changes kept = copy_.kept_of(item);
    kept.mode.reset();
    std::ignore = keep(kept, link.file(), to.path);  // Not every server can change a link.
    link.commit();
  }

  void send_regular(const Item& item, const RemoteName& to, const std::optional<nfs::File>& old) {
    const auto make = [this, &item, to, old] { return Item{to.path, send_file(item, to, old)}; };
    const auto link = [this, to, old](const Item& first) {
      if (old && old->handle == first.file.handle) return true;
      if (old) check_replaceable(mount_, *old, to.path);
      RemoteFile name(mount_, to);
      if (!name.link_to(first.file)) return false;
      name.commit();
      // A rename between two names of one file leaves both. Some servers give each its own handle.
      if (old && old->attributes.file_id == first.file.attributes.file_id)
        std::ignore = mount_.remove(to.directory, name.keep());
      return true;
    };
    copy_.copy_or_link(item, make, link);
  }

  nfs::File send_file(const Item& item, const RemoteName& to, const std::optional<nfs::File>& old) {
    if (old && copy_.skips(item, old->attributes)) {
      copy_.count(old->attributes.size);
      return *old;
    }
    const nfs::Changes kept = copy_.kept_of(item);
    std::optional<Replacement> replacement;
    if (old && kept.mode) check_replaceable(mount_, *old, to.path);
    if (old && !kept.mode && old->attributes.type != FileType::kSymlink)
      replacement.emplace(mount_, to, *old);
    nfs::File made;
    copy_.with_room(item, [&] {
      RemoteFile file(mount_, to);
      InputFile input(item.path);
      if (kept.mode) check_is_surveyed(item, input);
      made = file.create(replacement ? Replacement::kStagingMode : copy_.mode_for(item));
      const Layout layout = send_data(item, input, made.handle, to.path);
      made.attributes.modified = nfs::Time::min();  // Writing has changed it.
      if (replacement) made.handle = replacement->finish(file, layout);
      keep_or_fail(kept, made, to.path);
      if (!replacement) file.commit();
    });
    return made;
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
    const auto extend = [&] { return mount_.set_attributes(file, {.size = layout.size}); };
    if (layout.size > end) value_or_fail(despite_lost_addresses(extend), "write", path);
    return layout;
  }

  void send_directory(const Item& item, const RemoteName& to, const std::optional<nfs::File>& old,
                      std::size_t depth) {
    const std::uint32_t mode = copy_.mode_for(item);
    const auto make = [&] { return mount_.make_directory(to.directory, to.name, mode | S_IRWXU); };
    Result<nfs::File> made = old ? *old : despite_lost_addresses(make);
    const bool is_new = !old && made;
    if (!made && made.error().code == std::errc::file_exists)
      made = mount_.look_up(to.directory, to.name);
    const nfs::File directory = value_or_fail(std::move(made), "create", to.path);
    if (directory.attributes.type != FileType::kDirectory) {
      fail_remote("create", to.path, {ErrorKind::kFailed, "it exists, and is not a directory"});
    }
    send_children(item, directory.handle, to.path, is_new, depth + 1);
    nfs::Changes kept = copy_.kept_of(item);
    if (!kept.mode && !old && (mode & S_IRWXU) != S_IRWXU)
      kept.mode = with_owner_bits(directory.attributes.mode, mode);
    if (!kept.mode) return;
    copy_.at_end(depth, [this, kept, handle = directory.handle, path = to.path] {
      keep_or_fail(kept, {handle, value_or_fail(mount_.stat(handle), "change", path)}, path);
    });
  }

  void send_children(const Item& item, const nfs::Handle& directory, const std::string& path,
                     bool is_new, std::size_t depth) {
    // One listing is cheaper than a LOOKUP for each file. What it does not show is looked up.
    std::map<std::string, nfs::File> listed;
    const auto note = [&](nfs::Entry entry) {
      if (entry.file) listed.emplace(std::move(entry.name), *std::move(entry.file));
    };
    if (!is_new && copy_.options().updates) std::ignore = mount_.list(directory, note);
    for (const Item& child : item.children) {
      const std::string name = child.path.filename();
      RemoteName to{directory, name, fmt::format("{}/{}", path, name)};
      const auto old = listed.find(name);
      if (old != listed.end() && child.is(FileType::kRegular) &&
          copy_.skips(child, old->second.attributes)) {
        send_regular(child, to, old->second);
      } else {
        copy_.soon([=, this, &child, to = std::move(to)] { send(child, to, is_new, depth); });
      }
    }
  }

  const nfs::Mount& mount_;
  Copy& copy_;
};

/// As for cp: inside `to` if that is a directory, and through a link that has the name.
RemoteName destination(const nfs::Mount& mount, const std::string& to, const Item& top) {
  std::filesystem::path path = to;
  const Result<nfs::File> given = mount.find(to);
  if (!given && given.error().code != std::errc::no_such_file_or_directory)
    fail_remote("create", to, given.error());
  if (given ? given->attributes.type == FileType::kDirectory
            : to.ends_with('/') && !top.is(FileType::kDirectory)) {
    if (top.path == "-")
      throw Failure(ExitCode::kUsage, "standard input needs a file's name to go to");
    path /= top.name();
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

void upload(const CpOptions& options) {
  const nfs::Location to = nfs::Location::parse(options.destination()).value();
  const nfs::Mount mount = open_mount(to, options.remote);
  if (options.sources().size() > 1 &&
      value_or_fail(mount.find(to.path), "find", to.path).attributes.type != FileType::kDirectory) {
    refuse_several_into(to.path);
  }
  Copy copy(options);
  Upload upload(mount, copy);
  const auto survey = [&](std::size_t index) {
    Item top = local_item(options.sources()[index], !options.recursive);
    copy.check_source(top);
    upload.survey(top);
    return top;
  };
  copy.run(survey, [&](std::size_t /*index*/, const Item& top) {
    upload.send(top, destination(mount, to.path, top), false, 1);
  });
  warn_of_lost_addresses(mount.async().client());
}

}  // namespace rdmarpc::cli
