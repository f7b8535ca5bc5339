#include "nfs/client/walking.h"

#include <fmt/format.h>

#include <climits>

#include "proto/text.h"

namespace rdmarpc::nfs::detail {
namespace {

constexpr int kMaxLinks = 40;

/// Takes the next name off `path`, skipping those that are empty or ".". Empty at the end.
std::string_view take_name(std::string_view& path) {
  while (!path.empty()) {
    const std::string_view name = path.substr(0, path.find('/'));
    path.remove_prefix(std::min(name.size() + 1, path.size()));
    if (!name.empty() && name != ".") return name;
  }
  return {};
}

bool has_name(std::string_view path) { return !take_name(path).empty(); }

[[noreturn]] void leads_out(std::string_view top) {
  throw Exception(error_for(std::errc::cross_device_link,
                            fmt::format("it leads out of the export {}", in_quotes(top))));
}

bool may_use_cache(const Job& job, Source source) {
  return source == Source::kCache && job.trusts_cache();
}

std::string from_export(const MountCore& mount, std::string_view path) {
  if (path.starts_with('/')) return std::string(below_export(mount.export_path, path));
  return std::string(mount.start).append(1, '/').append(path);
}

std::string through_link(const MountCore& mount, std::string_view target, std::string_view rest) {
  if (target.starts_with('/')) target = below_export(mount.export_path, target);
  return fmt::format("{}/{}", target, rest);
}

/// The directories from below the root down to where a walk is.
class Trail {
 public:
  explicit Trail(const MountCore& mount) : mount_(mount) {}

  [[nodiscard]] const Handle& here() const {
    return passed_.empty() ? mount_.root : passed_.back();
  }
  void enter(Handle directory) { passed_.push_back(std::move(directory)); }
  void restart() { passed_.clear(); }
  void leave() {
    if (passed_.empty()) leads_out(mount_.export_path);
    passed_.pop_back();
  }

 private:
  const MountCore& mount_;
  std::vector<Handle> passed_;
};

Step<File> walk(Job& job, std::string_view path, LastLink last, Source source, Cache::Need need) {
  const MountCore& mount = job.mount();
  const bool must_be_directory = path.ends_with('/');
  std::string text = from_export(mount, path);
  std::string_view rest = text;
  Trail trail(mount);
  int links = 0;
  for (std::string_view name = take_name(rest); !name.empty(); name = take_name(rest)) {
    if (name == "..") {
      trail.leave();
      continue;
    }
    const bool ends_here = !has_name(rest);
    const Handle& directory = trail.here();
    const Step<File> lookup =
        ends_here ? look_up(job, directory, name, source, need)
                  : look_up(job, directory, name, Source::kCache, Cache::Need::kHandleAndType);
    Result<File> file = co_await lookup.result();
    if (!file) co_return file;
    const FileType type = file->attributes.type;
    const bool is_last = ends_here && !must_be_directory;
    if (type != FileType::kSymlink || (is_last && last == LastLink::kKeep)) {
      if (!is_last && type != FileType::kDirectory) co_return error_for(NFS3ERR_NOTDIR);
      if (ends_here) co_return file;
      trail.enter(std::move(file->handle));
      continue;
    }
    if (++links > kMaxLinks) co_return error_for(std::errc::too_many_symbolic_link_levels);
    const std::string target = co_await read_link(job, file->handle);
    if (target.starts_with('/')) trail.restart();
    text = through_link(mount, target, rest);
    rest = text;
  }
  const Handle& reached = trail.here();
  if (need == Cache::Need::kHandleAndType) co_return File{reached, {.type = FileType::kDirectory}};
  co_return co_await stat(job, reached, source).result();
}

}  // namespace

std::string_view below_export(std::string_view export_path, std::string_view path) {
  std::vector<std::string_view> wanted;
  for (std::string_view rest = export_path; has_name(rest);) wanted.push_back(take_name(rest));
  // Above the export, nothing can be looked up, so ".." there goes by its spelling.
  for (std::vector<std::string_view> above; above != wanted;) {
    const std::string_view name = take_name(path);
    if (name.empty()) leads_out(export_path);
    if (name != "..") {
      above.push_back(name);
    } else if (!above.empty()) {
      above.pop_back();
    }
  }
  return path;
}

Step<File> stat(Job& job, const Handle& file, Source source) {
  Cache& cache = job.mount().cache;
  if (std::optional<File> known = may_use_cache(job, source) ? cache.file(file) : std::nullopt)
    co_return *std::move(known);
  const Clock::time_point asked = cache.now();
  const auto reply = co_await call(job, [&](Stubs nfs) { return nfs.getattr(AsOpaque{file}); });
  File found{file, to_attributes(reply.results().GETATTR3res_u.attributes)};
  cache.remember_file(found, asked);
  co_return found;
}

Step<File> look_up(Job& job, const Handle& directory, std::string_view name, Source source,
                   Cache::Need need) {
  Cache& cache = job.mount().cache;
  if (may_use_cache(job, source)) {
    if (std::optional<File> known = cache.entry(directory, name, need)) {
      job.note_use_of_cache();
      co_return *std::move(known);
    }
  }
  const Clock::time_point asked = cache.now();
  const auto request = [&](Stubs nfs) { return nfs.lookup({AsOpaque{directory}, opaque(name)}); };
  const auto reply = co_await call(job, request, Accept::kAnyStatus);
  if (reply.results().status != NFS3_OK) {
    cache.outdate_entry(directory, name);
    co_return error_for(reply.results().status);
  }
  const LOOKUP3resok& ok = reply.results().LOOKUP3res_u.ok;
  File found{to_handle(ok.object)};
  if (ok.attributes.follows != FALSE) {
    found.attributes = to_attributes(ok.attributes.post_op_attr_u.attributes);
  } else {
    found = co_await stat(job, found.handle, Source::kServer);
  }
  cache.remember_entry(directory, name, found, asked);
  co_return found;
}

Step<std::string> read_link(Job& job, const Handle& link) {
  Cache& cache = job.mount().cache;
  if (std::optional<std::string> known = job.trusts_cache() ? cache.target(link) : std::nullopt) {
    job.note_use_of_cache();
    co_return *std::move(known);
  }
  const Clock::time_point asked = cache.now();
  std::string target(PATH_MAX, '\0');
  const auto reply = co_await call(job, [&](Stubs nfs) {
    return nfs.readlink(AsOpaque{link}, std::as_writable_bytes(std::span(target)));
  });
  target.resize(reply.results().READLINK3res_u.ok.data.data_len);
  // Some servers count the NUL that ends a C string.
  while (target.ends_with('\0')) target.pop_back();
  if (target.empty() || target.find('\0') != std::string::npos)
    bad_server("gave a link that is empty or has a NUL");
  cache.remember_target(link, target, asked);
  co_return target;
}

Step<File> find(Job& job, const Place& file, LastLink last, Source source) {
  if (file.kind() == Place::Kind::kHandle) return stat(job, file.handle(), source);
  if (file.kind() == Place::Kind::kEntry) return look_up(job, file.handle(), file.text(), source);
  return walk(job, file.text(), last, source, Cache::Need::kAttributes);
}

Step<Handle> handle_of(Job& job, const Place& file, LastLink last, Source source) {
  if (file.kind() == Place::Kind::kHandle) co_return file.handle();
  File found = co_await find(job, file, last, source);
  co_return std::move(found.handle);
}

Step<Spot> spot_of(Job& job, const Place& name) {
  if (name.kind() == Place::Kind::kEntry) co_return Spot{name.handle(), name.text()};
  std::string_view path = name.text();
  path = path.substr(0, path.find_last_not_of('/') + 1);
  const std::size_t start = path.rfind('/') + 1;
  const std::string_view last = path.substr(start);
  if (last.empty() || last == "." || last == "..")
    co_return error_for(std::errc::invalid_argument, "this needs a path that ends in a name");
  const std::string_view parent = start > 0 ? path.substr(0, start) : "./";
  File directory =
      co_await walk(job, parent, LastLink::kFollow, Source::kCache, Cache::Need::kHandleAndType);
  co_return Spot{std::move(directory.handle), std::string(last)};
}

}  // namespace rdmarpc::nfs::detail
