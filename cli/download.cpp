// cp from the server. Below the top, no local link is followed: the server may have put it there.
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <climits>

#include "cli/copy.h"
#include "cli/files.h"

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
    if (item.is(nfs::FileType::kDirectory)) return fetch_directory(item, to);
    if (item.is(nfs::FileType::kSymlink)) {
      return replace_with_symlink(
          to, value_or_fail(mount_.read_link(item.file.handle), "read", item.path.native()));
    }
    if (!item.is(nfs::FileType::kRegular)) refuse_special(item);
    OutputFile output(
        to, {.mode = copy_.mode_for(item), .follows = is_top, .sparse = item.is_sparse()});
    const auto take = [&](Bytes data) {
      output.write(data);
      copy_.count(data.size());
    };
    value_or_fail(mount_.read_to(item.file, take), "read", item.path.native());
    output.commit();
  }

 private:
  void fetch_directory(const Item& item, const fs::path& to) {
    const mode_t mode = copy_.mode_for(item);
    const bool is_new = mkdir(to.c_str(), mode | S_IRWXU) == 0;
    if (!is_new && (errno != EEXIST || !fs::is_directory(fs::symlink_status(to)))) {
      fail_local("create", to);
    }
    for (const Item& child : item.children) {
      copy_.for_one_file([&] { fetch(child, to / child.path.filename(), false); });
    }
    if (is_new && (mode & S_IRWXU) != S_IRWXU && chmod(to.c_str(), mode) != 0)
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
