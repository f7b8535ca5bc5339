// The functions of Mount that look, and change nothing.
#include <fmt/format.h>

#include <climits>
#include <deque>
#include <filesystem>

#include "nfs/client/connection.h"
#include "proto/text.h"

namespace rdmarpc::nfs {
namespace {

using namespace detail;

constexpr int kMaxLinks = 40;

/// Without those that are empty or ".".
std::deque<std::string> names_in(const std::filesystem::path& path) {
  std::deque<std::string> names;
  for (const std::filesystem::path& name : path.relative_path()) {
    if (!name.empty() && name != ".") names.push_back(name);
  }
  return names;
}

[[noreturn]] void leads_out(const std::string& top) {
  throw Exception(error_for(std::errc::cross_device_link,
                            fmt::format("it leads out of the export {}", in_quotes(top))));
}

std::deque<std::string> names_below(const std::string& top, std::string_view path) {
  std::deque<std::string> names = names_in(path);
  if (!path.starts_with('/')) return names;
  // Above the export, nothing can be looked up, so ".." there goes by its spelling.
  const std::deque<std::string> wanted = names_in(top);
  for (std::deque<std::string> above; above != wanted; names.pop_front()) {
    if (names.empty()) leads_out(top);
    if (names.front() != "..") {
      above.push_back(names.front());
    } else if (!above.empty()) {
      above.pop_back();
    }
  }
  return names;
}

/// The files from below `root` down to `path`, with links resolved.
std::vector<File> walk(const Mount& mount, const Handle& root, const std::string& export_path,
                       std::string_view path, LastLink last) {
  const bool must_be_directory = path.ends_with('/');
  std::deque<std::string> names = names_below(export_path, path);
  std::vector<File> walked;
  for (int links = 0; !names.empty();) {
    const std::string name = std::move(names.front());
    names.pop_front();
    if (name == "..") {
      if (walked.empty()) leads_out(export_path);
      walked.pop_back();
      continue;
    }
    File file = mount.look_up(walked.empty() ? root : walked.back().handle, name).value();
    const bool is_last = names.empty() && !must_be_directory;
    if (file.attributes.type != FileType::kSymlink || (is_last && last == LastLink::kKeep)) {
      if (!is_last && file.attributes.type != FileType::kDirectory)
        throw Exception(error_for(NFS3ERR_NOTDIR));
      walked.push_back(std::move(file));
      continue;
    }
    if (++links > kMaxLinks) throw Exception(error_for(std::errc::too_many_symbolic_link_levels));
    const std::string target = mount.read_link(file.handle).value();
    if (target.starts_with('/')) walked.clear();
    const std::deque<std::string> more = names_below(export_path, target);
    names.insert(names.begin(), more.begin(), more.end());
  }
  return walked;
}

}  // namespace

Result<File> Mount::find(std::string_view path, LastLink last) const {
  return attempt([&] {
    std::vector<File> walked = walk(*this, root_, export_path_, path, last);
    return walked.empty() ? File{root_, stat(root_).value()} : std::move(walked.back());
  });
}

Result<File> Mount::look_up(const Handle& directory, std::string_view name) const {
  return attempt([&] {
    const auto reply =
        connection_->call([&](Stubs nfs) { return nfs.lookup(place(directory, name)); });
    const LOOKUP3resok& found = reply.results().LOOKUP3res_u.ok;
    const Handle handle = to_handle(found.object);
    return File{handle, found.attributes.follows != FALSE
                            ? to_attributes(found.attributes.post_op_attr_u.attributes)
                            : stat(handle).value()};
  });
}

Result<Attributes> Mount::stat(const Handle& file) const {
  return attempt([&] {
    const auto reply = connection_->call([&](Stubs nfs) { return nfs.getattr(AsOpaque{file}); });
    return to_attributes(reply.results().GETATTR3res_u.attributes);
  });
}

Result<Space> Mount::space(const Handle& file) const {
  return attempt([&] {
    const auto reply = connection_->call([&](Stubs nfs) { return nfs.fsstat(AsOpaque{file}); });
    const FSSTAT3resok& ok = reply.results().FSSTAT3res_u.ok;
    return Space{ok.tbytes, ok.fbytes, ok.abytes, ok.tfiles, ok.ffiles, ok.afiles};
  });
}

Result<bool> Mount::may_write(const Handle& file) const {
  return attempt([&] {
    const auto reply =
        connection_->call([&](Stubs nfs) { return nfs.access({AsOpaque{file}, ACCESS3_MODIFY}); });
    return (reply.results().ACCESS3res_u.ok.access & ACCESS3_MODIFY) != 0;
  });
}

Result<std::string> Mount::read_link(const Handle& link) const {
  return attempt([&] {
    std::string target(PATH_MAX, '\0');
    const auto reply = connection_->call([&](Stubs nfs) {
      return nfs.readlink(AsOpaque{link}, std::as_writable_bytes(std::span(target)));
    });
    target.resize(reply.results().READLINK3res_u.ok.data.data_len);
    // Some servers count the NUL that ends a C string.
    while (target.ends_with('\0')) target.pop_back();
    if (target.empty() || target.find('\0') != std::string::npos)
      bad_server("gave a link that is empty or has a NUL");
    return target;
  });
}

}  // namespace rdmarpc::nfs
