#include "nfs/server/mount/resolve.h"

#include <fmt/format.h>

#include <climits>
#include <filesystem>

#include "nfs/server/waiting_operation.h"
#include "proto/text.h"

namespace rdmarpc::nfs::server {
namespace {

constexpr int kMostLinks = 40;

/// A path's names, without "." and empty ones.
using Names = std::vector<std::string>;

Names names_of(const std::filesystem::path& path) {
  Names names;
  for (const std::filesystem::path& name : path.relative_path()) {
    if (!name.empty() && name != ".") names.push_back(name);
  }
  return names;
}

bool starts_with(const Names& path, const Names& top) {
  return std::ranges::mismatch(top, path).in1 == top.end();
}

struct Place {
  const ServedExport* share = nullptr;
  std::size_t depth = 0;  ///< How many of the path's names lead to its root.
};

/// A ".." before the path has reached an export is taken by its spelling, and removed.
Place locate(const Exports& exports, Names& path) {
  while (true) {
    Place nearest;
    for (const ServedExport& share : exports.all()) {
      for (const std::string& spelling : {share.path, share.real_path}) {
        const Names top = names_of(spelling);
        if (!starts_with(path, top) || (nearest.share != nullptr && top.size() <= nearest.depth))
          continue;
        nearest = {&share, top.size()};
      }
    }
    const auto dots = std::ranges::find(path, "..");
    if (nearest.share != nullptr || dots == path.end()) return nearest;
    path.erase(dots == path.begin() ? dots : dots - 1, dots + 1);
  }
}

class Walk final : public WaitingOperation {
 public:
  Walk(Request& request, std::shared_ptr<const Exports> exports, std::string asked)
      : WaitingOperation(request, std::move(exports)),
        asked_(std::move(asked)),
        path_(names_of(asked_)) {}

  int run(SignedHandle& handle) {
    while (true) {
      const Place place = locate(exports(), path_);
      if (const int error = enter_export(place.share)) return error;
      std::optional<FileId> reached;
      if (const int error = descend(*place.share, place.depth, reached)) return error;
      if (!reached) continue;
      handle = place.share->handles.encode(*reached);
      return 0;
    }
  }

 private:
  [[nodiscard]] int refuse(int error, std::string_view why) const {
    exports().log(LogLevel::kWarning,
                  fmt::format("{}: refused {}: {}", request().peer(), in_quotes(asked_), why));
    return error;
  }

  int enter_export(const ServedExport* share) {
    if (share == nullptr || !starts_with(names_of(share->real_path), bound_)) {
      return refuse(EACCES,
                    links_ > 0 ? "a symbolic link leads out of the export" : "it is not exported");
    }
    if (const int error = enter(*share)) return error;
    if (!share->files) return refuse(ENOENT, "the export's directory or file system is not there");
    if (exports().finds_replaced(*share)) return ENOENT;
    if (const AuthSys* const claimed = request().auth_sys();
        claimed != nullptr && claimed->uid == 0)
      caller = {};
    return 0;
  }

  /// At a link or a "..", it changes the path instead, and leaves `reached` empty.
  int descend(const ServedExport& share, std::size_t depth, std::optional<FileId>& reached) {
    FileId directory = share.files->root();
    Names walked = names_of(share.path);
    for (; depth < path_.size(); ++depth) {
      const std::string name = path_[depth];
      if (name == "..") {
        if (directory == share.files->root()) walked = names_of(share.real_path);
        if (!walked.empty()) walked.pop_back();
        return go_on_from(std::move(walked), depth);
      }
      if (name.size() > NAME_MAX) return ENAMETOOLONG;
      const Name entry{directory, name};
      LookUpResult found;
      if (const int error = wait_for(share.files->look_up(*this, entry, found))) return error;
      if (!found.mount_point.empty()) {
        return refuse(EACCES, "it is on another file system, which needs an export or 'crossmnt'");
      }
      if (found.attributes.type == FileType::kSymlink)
        return follow(share, found.id, std::move(walked), depth);
      if (found.attributes.type != FileType::kDirectory) return ENOTDIR;
      directory = found.id;
      walked.push_back(name);
    }
    reached = directory;
    return 0;
  }

  int follow(const ServedExport& share, const FileId& link, Names walked, std::size_t depth) {
    if (++links_ > kMostLinks) return refuse(ENOENT, "its symbolic links form a loop");
    ReadResult read;
    keep_exports_until_sent();
    if (const int error = wait_for(share.files->read_link(*this, link, read))) return error;
    const std::string target(reinterpret_cast<const char*>(read.data.data()), read.data.size());
    if (target.starts_with('/')) walked.clear();
    std::ranges::move(names_of(target), std::back_inserter(walked));
    bound_ = names_of(share.real_path);
    return go_on_from(std::move(walked), depth);
  }

  /// `start` takes the place of the path's names up to `depth`, that one included.
  int go_on_from(Names start, std::size_t depth) {
    start.insert(start.end(), path_.begin() + static_cast<std::ptrdiff_t>(depth) + 1, path_.end());
    path_ = std::move(start);
    return path_.size() > PATH_MAX / 2 ? ENAMETOOLONG : 0;
  }

  std::string asked_;
  Names path_;
  Names bound_;  ///< The export of the last link, which it may not leave.
  int links_ = 0;
};

}  // namespace

const ServedExport* export_above(const Exports& exports, const std::string& path) {
  Names names = names_of(path);
  return path.starts_with('/') ? locate(exports, names).share : nullptr;
}

int resolve(const std::shared_ptr<const Exports>& exports, Request& request,
            const std::string& path, SignedHandle& handle) {
  return Walk(request, exports, path).run(handle);
}

}  // namespace rdmarpc::nfs::server
