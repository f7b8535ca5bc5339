// cp from the server. Below the top, no local link is followed: the server may have put it there.
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <climits>

#include "cli/files/acl.h"
#include "cli/files/copy.h"
#include "cli/files/kept_attributes.h"
#include "cli/files/output_file.h"
#include "transport/loop/descriptor.h"

namespace rdmarpc::cli {
namespace {

namespace fs = std::filesystem;

std::optional<nfs::Attributes> local_attributes(const fs::path& path, bool follows) {
  struct stat status{};
  if (path == "-" || (follows ? stat : lstat)(path.c_str(), &status) != 0) return std::nullopt;
  return attributes_of(status);
}

/// False if the file system cannot do it, or if `first` has meanwhile been replaced.
bool link_locally(const Item& first, const fs::path& to) {
  const auto is_first = [&](const fs::path& path) {
    const std::optional<nfs::Attributes> now = local_attributes(path, false);
    const nfs::Attributes& made = first.file.attributes;
    return now && now->type == nfs::FileType::kRegular && now->file_id == made.file_id &&
           now->size == made.size && now->modified == made.modified;
  };
  if (is_first(to)) return true;
  // As a copy would be, this is refused for a file that may not be written.
  if (!is_first(first.path) || (access(to.c_str(), W_OK) != 0 && errno != ENOENT)) return false;
  try {
    TemporaryName(to, [&](const char* name) {
      return link(first.path.c_str(), name) == 0;
    }).commit();
    return true;
  } catch (const Failure&) {
    return false;
  }
}

/// The sources that are on one mount.
class Download {
 public:
  Download(nfs::Mount mount, Copy& copy) : mount_(std::move(mount)), copy_(copy) {}

  [[nodiscard]] Result<nfs::File> find(const std::string& path) const {
    return mount_.find(path,
                       copy_.options().recursive ? nfs::LastLink::kKeep : nfs::LastLink::kFollow);
  }

  [[nodiscard]] const Client& client() const { return mount_.async().client(); }

  void survey(Item& item) {
    if (!item.is(nfs::FileType::kDirectory)) return;
    const std::string& path = item.path.native();
    if (path.size() >= PATH_MAX) fail_remote("list", path, {ErrorKind::kFailed, "it is too deep"});
    for (nfs::Entry& entry : sorted_entries(mount_, item.file.handle, path)) {
      copy_.for_one_file([&] {
        Item child{.path = item.path / entry.name, .device = item.device};
        child.file = value_or_fail(std::move(entry.file), "read", child.path.native());
        survey(child);
        item.children.push_back(std::move(child));
      });
    }
  }

  /// `depth` is 1 for a source itself.
  void fetch(const Item& item, const fs::path& to, std::size_t depth) {
    const bool is_top = depth == 1;
    if (item.is(nfs::FileType::kRegular)) {
      const auto make = [this, &item, to, is_top] {
        fetch_file(item, to, is_top);
        return Item{to, {{}, local_attributes(to, false).value_or(nfs::Attributes())}};
      };
      const auto link = [to, is_top](const Item& first) {
        const bool is_linked = !(is_top && fs::is_symlink(to)) && link_locally(first, to);
        if (is_linked && is_top) flush_directory(to.parent_path());
        return is_linked;
      };
      return copy_.copy_or_link(item, make, link);
    }
    if (item.is(nfs::FileType::kDirectory)) {
      fetch_directory(item, to, depth);
    } else if (item.is(nfs::FileType::kSymlink)) {
      fetch_symlink(item, to);
    } else {
      refuse_special(item);
    }
    if (is_top) copy_.at_end(0, [to] { flush_directory(without_last_slash(to).parent_path()); });
  }

 private:
  struct Modes {
    std::uint32_t first;
    nfs::Changes kept;
  };

  /// A copy does not get its source's ACL, so its mode must not give more than that does.
  [[nodiscard]] Modes modes_for(const Item& item) const {
    Modes modes{copy_.mode_for(item), copy_.kept_of(item)};
    std::uint32_t& last = modes.kept.mode ? *modes.kept.mode : modes.first;
    if ((last & (S_IRWXG | S_IRWXO)) != 0)
      last &= allowed_by_acl(item) | ~std::uint32_t{ACCESSPERMS};
    return modes;
  }

  [[nodiscard]] std::uint32_t allowed_by_acl(const Item& item) const {
    const Result<nfs::Acl> acl = mount_.access_acl(item.file.handle);
    if (acl) return mode_within(*acl);
    if (acl.error().code == std::errc::operation_not_supported) return ACCESSPERMS;
    const ErrorKind kind = acl.error().kind;
    if (kind != ErrorKind::kFailed && kind != ErrorKind::kRejected && kind != ErrorKind::kProtocol)
      fail_remote("read the ACL of", item.path.native(), acl.error());
    return S_IRWXU;  // It has an ACL that could say anything.
  }

  void fetch_file(const Item& item, const fs::path& to, bool is_top) {
    const auto old = copy_.options().updates ? local_attributes(to, is_top) : std::nullopt;
    if (old && copy_.skips(item, *old)) return copy_.count(old->size);
    copy_.with_room(item, [&] { fetch_data(item, to, is_top); });
  }

  /// As Linux does, looks the path up again if the handle has gone stale. The file may have been
  /// replaced since the survey, and some servers keep only so many handles.
  void fetch_data(const Item& item, const fs::path& to, bool is_top) {
    std::uint64_t size = 0;
    Result<> read = try_file(item, to, is_top, size);
    if (!read && size == 0 &&
        read.error().code == std::error_code(ESTALE, std::generic_category())) {
      const Result<nfs::File> now = mount_.find(item.path.native(), nfs::LastLink::kKeep);
      if (now && now->attributes.type == nfs::FileType::kRegular)
        read = try_file({item.path, *now}, to, is_top, size);
    }
    value_or_fail(std::move(read), "read", item.path.native());
  }

  Result<> try_file(const Item& item, const fs::path& to, bool is_top, std::uint64_t& size) {
    const Modes modes = modes_for(item);
    OutputFile output(to, {.mode = modes.first,
                           .follows = is_top,
                           .sparse = item.is_sparse(),
                           .flushes_directory = is_top,
                           .attributes = modes.kept});
    Result<> read = mount_.read_to(item.file, [&](Bytes data) {
      output.write(data);
      size += data.size();
      copy_.count(data.size());
    });
    if (read) output.commit();
    return read;
  }

  void fetch_symlink(const Item& item, const fs::path& to) const {
    const std::string target =
        value_or_fail(mount_.read_link(item.file.handle), "read", item.path.native());
    std::error_code absent;
    if (copy_.options().updates && fs::read_symlink(to, absent).native() == target) return;
    if (fs::is_regular_file(fs::symlink_status(to, absent)) && access(to.c_str(), W_OK) != 0)
      fail_local("replace", to);
    TemporaryName link(to, [&](const char* name) { return symlink(target.c_str(), name) == 0; });
    keep_link_attributes(link.path(), copy_.kept_of(item));
    link.commit();
  }

  void fetch_directory(const Item& item, const fs::path& to, std::size_t depth) {
    const Modes modes = modes_for(item);
    const bool is_new = mkdir(to.c_str(), modes.first | S_IRWXU) == 0;
    if (!is_new && (errno != EEXIST || !fs::is_directory(fs::symlink_status(to)))) {
      fail_local("create", to);
    }
    for (const Item& child : item.children) {
      copy_.soon([this, &child, path = to / child.path.filename(), depth] {
        fetch(child, path, depth + 1);
      });
    }
    copy_.at_end(depth, [to, modes, is_new] { finish_directory(to, modes, is_new); });
  }

  static void finish_directory(const fs::path& path, Modes modes, bool is_new) {
    if (!modes.kept.mode && (!is_new || (modes.first & S_IRWXU) == S_IRWXU))
      return flush_directory(path);
    const transport::Descriptor directory(
        open(path.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    struct stat made{};
    if (!directory || fstat(directory.get(), &made) != 0) fail_local("change", path);
    if (!modes.kept.mode) modes.kept.mode = with_owner_bits(made.st_mode, modes.first);
    keep_local_attributes(directory.get(), modes.kept, path);
    flush_to_disk(directory.get(), path);
  }

  nfs::Mount mount_;
  Copy& copy_;
};

/// Finds each source on the mount that is right for it.
class Sources {
 public:
  /// No URL is used before all have been read.
  explicit Sources(Copy& copy) : copy_(copy) {
    for (const std::string& url : copy.options().sources())
      locations_.push_back(nfs::Location::parse(url).value());
    downloads_.resize(locations_.size());
  }

  Item survey(std::size_t index) {
    const nfs::Location& location = locations_[index];
    // A directory may be an export of its own. Any other file is in that of its neighbours.
    Result<nfs::File> file = Error{};
    if (last_ && are_neighbours(locations_[*last_], location))
      file = of(*last_).find(location.path);
    if (!file || file->attributes.type == nfs::FileType::kDirectory) {
      Result<nfs::Mount> mount = nfs::Mount::open(location, mount_options(copy_.options().remote));
      if (!mount) throw Failure(mount.error());
      downloads_[index] =
          &by_export_.try_emplace({location.server, mount->export_path()}, *mount, copy_)
               .first->second;
      last_ = index;
      file = of(index).find(location.path);
    } else {
      downloads_[index] = downloads_[last_.value_or(0)];
    }
    Item top{.path = location.path,
             .file = value_or_fail(std::move(file), "read", location.path),
             .device = std::hash<std::string>()(location.server)};
    copy_.check_source(top);
    if (copy_.options().destination() == "-" && !top.is(nfs::FileType::kRegular))
      throw Failure(ExitCode::kUsage, "only a regular file can go to standard output");
    of(index).survey(top);
    return top;
  }

  Download& of(std::size_t index) { return *downloads_[index]; }

  void warn() const {
    for (const auto& [place, download] : by_export_) warn_of_lost_addresses(download.client());
  }

 private:
  static bool are_neighbours(const nfs::Location& one, const nfs::Location& other) {
    return one.server == other.server &&
           fs::path(one.path).parent_path() == fs::path(other.path).parent_path();
  }

  Copy& copy_;
  std::vector<nfs::Location> locations_;
  std::map<std::pair<std::string, std::string>, Download> by_export_;
  std::vector<Download*> downloads_;  ///< For each source.
  std::optional<std::size_t> last_;   ///< The source for which the latest mount was made.
};

}  // namespace

void download(const CpOptions& options) {
  const std::string& to = options.destination();
  std::error_code absent;
  const bool is_directory = to != "-" && fs::is_directory(to, absent);
  if (options.sources().size() > 1 && !is_directory) refuse_several_into(to);
  Copy copy(options);
  Sources sources(copy);
  const auto transfer = [&](std::size_t index, const Item& top) {
    const bool goes_inside =
        is_directory || (to.ends_with('/') && !top.is(nfs::FileType::kDirectory));
    sources.of(index).fetch(top, goes_inside ? fs::path(to) / top.name() : fs::path(to), 1);
  };
  copy.run([&](std::size_t index) { return sources.survey(index); }, transfer);
  sources.warn();
}

}  // namespace rdmarpc::cli
