// cp from the server. Below the top, no local link is followed: the server may have put it there.
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <climits>

#include "cli/files/acl.h"
#include "cli/files/copy.h"
#include "cli/files/output_file.h"

namespace rdmarpc::cli {
namespace {

namespace fs = std::filesystem;

class Download {
 public:
  Download(const nfs::Mount& mount, Copy& copy) : mount_(mount), copy_(copy) {}

  void survey(Item& item) {
    if (!item.is(nfs::FileType::kDirectory)) return;
    const std::string& path = item.path.native();
    if (path.size() >= PATH_MAX) fail_remote("list", path, {ErrorKind::kFailed, "it is too deep"});
    for (nfs::Entry& entry : sorted_entries(mount_, item.file.handle, path)) {
      copy_.for_one_file([&] {
        Item child{item.path / entry.name};
        child.file = value_or_fail(std::move(entry.file), "read", child.path.native());
        survey(child);
        item.children.push_back(std::move(child));
      });
    }
  }

  void fetch(const Item& item, const fs::path& to, bool is_top) {
    if (item.is(nfs::FileType::kRegular)) return fetch_file(item, to, is_top);
    if (item.is(nfs::FileType::kDirectory)) {
      fetch_directory(item, to);
    } else if (item.is(nfs::FileType::kSymlink)) {
      replace_with_symlink(
          to, value_or_fail(mount_.read_link(item.file.handle), "read", item.path.native()));
    } else {
      refuse_special(item);
    }
    if (is_top) flush_directory(without_last_slash(to).parent_path());
  }

 private:
  /// A copy does not get its source's ACL, so its mode must not give more than that does.
  [[nodiscard]] std::uint32_t mode_for(const Item& item) const {
    const std::uint32_t mode = copy_.mode_for(item);
    if ((mode & (S_IRWXG | S_IRWXO)) == 0) return mode;
    const Result<nfs::Acl> acl = mount_.access_acl(item.file.handle);
    if (acl) return mode & mode_within(*acl);
    if (acl.error().code == std::errc::operation_not_supported) return mode;
    const ErrorKind kind = acl.error().kind;
    if (kind != ErrorKind::kFailed && kind != ErrorKind::kRejected && kind != ErrorKind::kProtocol)
      fail_remote("read the ACL of", item.path.native(), acl.error());
    return mode & S_IRWXU;  // It has an ACL that could say anything.
  }

  /// As Linux does, looks the path up again if the handle has gone stale. The file may have been
  /// replaced since the survey, and some servers keep only so many handles.
  void fetch_file(const Item& item, const fs::path& to, bool is_top) {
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
    OutputFile output(to, {.mode = mode_for(item),
                           .follows = is_top,
                           .sparse = item.is_sparse(),
                           .flushes_directory = is_top});
    Result<> read = mount_.read_to(item.file, [&](Bytes data) {
      output.write(data);
      size += data.size();
      copy_.count(data.size());
    });
    if (read) output.commit();
    return read;
  }

  void fetch_directory(const Item& item, const fs::path& to) {
    const mode_t mode = mode_for(item);
    const bool is_new = mkdir(to.c_str(), mode | S_IRWXU) == 0;
    if (!is_new && (errno != EEXIST || !fs::is_directory(fs::symlink_status(to)))) {
      fail_local("create", to);
    }
    for (const Item& child : item.children) {
      copy_.for_one_file([&] { fetch(child, to / child.path.filename(), false); });
    }
    flush_directory(to);
    if (!is_new || (mode & S_IRWXU) == S_IRWXU) return;
    struct stat made{};
    if (stat(to.c_str(), &made) != 0 || chmod(to.c_str(), with_owner_bits(made.st_mode, mode)) != 0)
      fail_local("change", to);
  }

  const nfs::Mount& mount_;
  Copy& copy_;
};

}  // namespace

void download(const nfs::Mount& mount, const std::string& from, const std::string& to,
              bool recursive) {
  Item top{from, value_or_fail(
                     mount.find(from, recursive ? nfs::LastLink::kKeep : nfs::LastLink::kFollow),
                     "read", from)};
  Copy copy(top, recursive);
  if (to == "-" && !top.is(nfs::FileType::kRegular)) {
    throw Failure(ExitCode::kUsage, "only a regular file can go to standard output");
  }
  std::error_code absent;
  const bool goes_inside = to != "-" && (fs::is_directory(to, absent) ||
                                         (to.ends_with('/') && !top.is(nfs::FileType::kDirectory)));
  Download download(mount, copy);
  download.survey(top);
  copy.start(top);
  download.fetch(top, goes_inside ? fs::path(to) / copy.name() : fs::path(to), true);
  copy.finish();
}

}  // namespace rdmarpc::cli
