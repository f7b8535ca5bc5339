#include "cli/names.h"

#include <fmt/format.h>

#include <climits>

#include "cli/files/files.h"
#include "cli/files/remote_file.h"
#include "cli/files/setbacks.h"
#include "proto/text.h"

namespace rdmarpc::cli {
namespace {

bool is_directory(const Result<nfs::File>& file) {
  return file && file->attributes.type == nfs::FileType::kDirectory;
}

template <typename T>
bool is_missing(const Result<T>& result) {
  return !result && result.error().code == std::errc::no_such_file_or_directory;
}

/// Any other failure leaves open what the path leads to.
bool leads_nowhere(const Error& error) {
  return error.code == std::errc::no_such_file_or_directory ||
         error.code == std::errc::not_a_directory ||
         error.code == std::errc::too_many_symbolic_link_levels;
}

[[noreturn]] void refuse(std::string_view action, std::string_view path, std::string why) {
  fail_remote(action, path, {ErrorKind::kFailed, std::move(why)});
}

/// Elsewhere a last "?" starts an empty list of settings. Here that would hit another file.
nfs::Location exact_location(const std::string& url) {
  if (url.ends_with('?')) {
    throw Failure(
        ExitCode::kUsage,
        fmt::format("bad URL {}: in a path, write ? as %3F; it is no wildcard", in_quotes(url)));
  }
  return nfs::Location::parse(url).value();
}

/// The export is chosen by the path's spelling, so after a link ".." could lead to another one.
void refuse_parent_steps(std::string_view action, const std::string& path) {
  if (std::ranges::count(std::filesystem::path(path), "..") > 0)
    refuse(action, path, R"(it has "..")");
}

/// The last name of `path`, in its directory.
Result<RemoteName> last_name_of(const nfs::Mount& mount, const std::string& path) {
  const std::filesystem::path named = without_last_slash(path);
  if (named.filename() == "." || named.filename() == "..") {
    return Error{ErrorKind::kFailed, R"(its last name is "." or "..")"};
  }
  if (named.lexically_normal() == mount.export_path()) {
    return Error{ErrorKind::kFailed, "it is the top of an export"};
  }
  const Result<nfs::File> parent = mount.find((named.parent_path() / "").native());
  if (!parent) return parent.error();
  return RemoteName{parent->handle, named.filename(), path};
}

/// A link is not followed, so a slash after it is refused.
Result<nfs::File> file_at(const nfs::Mount& mount, const Result<RemoteName>& name) {
  if (!name) return name.error();
  Result<nfs::File> file = mount.look_up(name->directory, name->name);
  if (file && name->path.ends_with('/') && !is_directory(file)) {
    return Error{ErrorKind::kFailed, "Not a directory"};
  }
  return file;
}

/// No URL is used before all have been read, so that a mistyped one changes nothing.
void for_each_path(const std::vector<std::string>& urls, const RemoteOptions& options,
                   Setbacks& setbacks,
                   const std::function<void(const nfs::Mount&, const std::string&)>& action) {
  std::vector<nfs::Location> locations(urls.size());
  std::ranges::transform(urls, locations.begin(), exact_location);
  for (const nfs::Location& location : locations) {
    setbacks.attempt([&] {
      const Result<nfs::Mount> mount = nfs::Mount::open(location, mount_options(options));
      if (!mount) throw Failure(mount.error());
      action(*mount, location.path);
    });
  }
}

void make_directory(const nfs::Mount& mount, const std::string& path, std::uint32_t mode,
                    bool with_parents) {
  const Result<nfs::File> there = mount.find(path);
  if (with_parents && is_directory(there)) return;
  if (there) refuse("create", path, "File exists");
  if (with_parents && is_missing(there)) {
    // As for mkdir(1), a parent must let its owner make the rest.
    make_directory(mount, without_last_slash(path).parent_path(), mode | S_IWUSR | S_IXUSR, true);
    if (is_directory(mount.find(path))) return;  // Its last name was "." or "..".
  }
  const RemoteName name = value_or_fail(last_name_of(mount, path), "create", path);
  const Result<nfs::File> made = mount.make_directory(name.directory, name.name, mode);
  if (made || (with_parents && is_directory(mount.find(path)))) return;  // Another was quicker.
  fail_remote("create", path, made.error());
}

class Removal {
 public:
  Removal(const nfs::Mount& mount, Setbacks& setbacks) : mount_(mount), setbacks_(setbacks) {}

  void remove(const RemoteName& name, const Result<nfs::File>& file) {
    const std::uint64_t failed_before = setbacks_.count();
    if (is_directory(file)) empty(file->handle, name.path);
    if (setbacks_.count() > failed_before) return;  // What is left in it has been reported.
    const Result<> removed = is_directory(file) ? mount_.remove_directory(name.directory, name.name)
                                                : mount_.remove(name.directory, name.name);
    // It was there a moment ago, so a call that was sent twice may have removed it.
    if (!removed && !is_missing(removed)) fail_remote("remove", name.path, removed.error());
  }

 private:
  void empty(const nfs::Handle& directory, const std::filesystem::path& path) {
    // A server could lead us down for ever.
    if (path.native().size() >= PATH_MAX) refuse("remove", path.native(), "it is too deep");
    for (const nfs::Entry& entry : sorted_entries(mount_, directory, path.native())) {
      setbacks_.attempt([&] { remove({directory, entry.name, path / entry.name}, entry.file); });
    }
  }

  const nfs::Mount& mount_;
  Setbacks& setbacks_;
};

/// A link that took the place of the file that it leads to would destroy that.
void refuse_same_file(const nfs::Mount& mount, const RemoteName& source, const nfs::File& moved,
                      const RemoteName& target, const nfs::File& replaced) {
  const std::uint64_t replaced_id = replaced.attributes.file_id;
  const Result<nfs::File> led_to = mount.find(source.path);
  if (moved.attributes.file_id == replaced_id ||
      (led_to && led_to->attributes.file_id == replaced_id))
    refuse("move to", target.path, "it is the same file");
  if (led_to || leads_nowhere(led_to.error()) ||
      replaced.attributes.type == nfs::FileType::kSymlink)
    return;
  Error unknown = led_to.error();
  unknown.message = fmt::format("it may be what the link leads to: {}", unknown.message);
  fail_remote("replace", target.path, unknown);
}

}  // namespace

void make_directories(const MkdirOptions& options) {
  const std::uint32_t mode = ACCESSPERMS & ~current_umask();
  Setbacks setbacks;
  for_each_path(options.urls, options.remote, setbacks,
                [&](const nfs::Mount& mount, const std::string& path) {
                  make_directory(mount, path, mode, options.parents);
                });
  setbacks.throw_if_any("not every directory was made");
}

void remove_files(const RmOptions& options) {
  Setbacks setbacks;
  const auto remove = [&](const nfs::Mount& mount, const std::string& path) {
    refuse_parent_steps("remove", path);
    const Result<RemoteName> name = last_name_of(mount, path);
    const Result<nfs::File> file = file_at(mount, name);
    if (options.ignores_missing && is_missing(file)) return;
    if (!file) fail_remote("remove", path, file.error());
    if (is_directory(file) && !options.recursive)
      refuse("remove", path, "it is a directory; add -r");
    Removal(mount, setbacks).remove(*name, file);
  };
  for_each_path(options.urls, options.remote, setbacks, remove);
  setbacks.throw_if_any("not everything was removed");
}

void move_file(const MvOptions& options) {
  const nfs::Location from = exact_location(options.from);
  const nfs::Location to = exact_location(options.to);
  refuse_parent_steps("move", from.path);
  refuse_parent_steps("move to", to.path);
  if (from.server != to.server) {
    throw Failure(ExitCode::kUsage, "FROM and TO must differ only in their paths; else use cp");
  }
  const nfs::Mount mount = open_mount(from, options.remote);
  const RemoteName source = value_or_fail(last_name_of(mount, from.path), "move", from.path);
  const nfs::File file = value_or_fail(file_at(mount, source), "move", from.path);

  std::string path = to.path;
  const Result<nfs::File> given = mount.find(path);
  if (!given && !leads_nowhere(given.error())) fail_remote("move to", path, given.error());
  if (is_directory(given)) {
    path = std::filesystem::path(path) / source.name;
  } else if (path.ends_with('/') && !is_directory(file)) {
    refuse("move to", path, "Not a directory");
  }
  const RemoteName target = value_or_fail(last_name_of(mount, path), "move to", path);
  const Result<nfs::File> replaced = mount.look_up(target.directory, target.name);
  if (!replaced && !is_missing(replaced)) fail_remote("move to", path, replaced.error());
  if (replaced) refuse_same_file(mount, source, file, target, *replaced);
  value_or_fail(rename_once(mount, source, target, file), "move to", path);
}

}  // namespace rdmarpc::cli
