#include "cli/ls.h"

#include <fmt/chrono.h>

#include <filesystem>

#include "cli/files/description.h"

namespace rdmarpc::cli {
namespace {

void print_details(const nfs::Mount& mount, const nfs::Entry& entry) {
  if (!entry.file) {
    return fmt::print("{0:?<10} {0:>3} {0:>5} {0:>5} {0:>12} {0:>16} {1}\n", '?',
                      shown_name(entry.name));
  }
  const nfs::Attributes& is = entry.file->attributes;
  const std::optional<std::string> target = target_of(mount, entry);
  fmt::print("{} {:3} {:5} {:5} {:12} {:%F %R} {}{}\n", mode_text(is), is.links, is.uid, is.gid,
             is.size, fmt::localtime(std::chrono::system_clock::to_time_t(is.modified)),
             shown_name(entry.name), target ? " -> " + shown_name(*target) : "");
}

std::vector<nfs::Entry> entries_at(const nfs::Mount& mount, const std::string& path) {
  Result<nfs::File> file = mount.find(path);
  if (file && file->attributes.type == nfs::FileType::kDirectory) {
    return sorted_entries(mount, file->handle, path);
  }
  if (!file && file.error().kind != ErrorKind::kFailed) fail_remote("list", path, file.error());
  return {{std::filesystem::path(path).filename(),
           value_or_fail(mount.find(path, nfs::LastLink::kKeep), "list", path)}};
}

}  // namespace

void ls(const LsOptions& options) {
  const nfs::Location location = nfs::Location::parse(options.url).value();
  const nfs::Mount mount = open_mount(location, options.remote);
  auto all = nlohmann::ordered_json::array();
  for (const nfs::Entry& entry : entries_at(mount, location.path)) {
    if (options.json) {
      all.push_back(describe(mount, entry));
    } else if (options.detailed) {
      print_details(mount, entry);
    } else {
      fmt::print("{}\n", shown_name(entry.name));
    }
  }
  if (options.json) print_json(all);
}

}  // namespace rdmarpc::cli
