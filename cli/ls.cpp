#include "cli/ls.h"

#include <fmt/chrono.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "proto/text.h"

namespace rdmarpc::cli {
namespace {

struct TypeName {
  char letter;
  std::string_view word;
};

TypeName name_of(nfs::FileType type) {
  constexpr auto kNames = std::to_array<TypeName>({{'-', "file"},
                                                   {'d', "directory"},
                                                   {'b', "block"},
                                                   {'c', "character"},
                                                   {'l', "symlink"},
                                                   {'s', "socket"},
                                                   {'p', "fifo"}});
  return kNames.at(static_cast<std::size_t>(type) - 1);
}

/// As it is, or else in quotes with escapes. A name that has a quote is itself quoted.
std::string printable(const std::string& name) {
  const std::string quoted = fmt::format("{}", in_quotes(name));
  return quoted.size() == name.size() + 2 ? name : quoted;
}

std::string mode_text(const nfs::Attributes& attributes) {
  std::string text = "rwxrwxrwx";
  for (std::size_t i = 0; i < text.size(); ++i) {
    if ((attributes.mode & 0400U >> i) == 0) text[i] = '-';
  }
  for (std::size_t i = 0; i < 3; ++i) {
    char& execute = text[3 * i + 2];
    if ((attributes.mode & 04000U >> i) != 0) execute = (execute == 'x' ? "sst" : "SST")[i];
  }
  return name_of(attributes.type).letter + text;
}

std::optional<std::string> target_of(const nfs::Mount& mount, const nfs::Entry& entry) {
  if (!entry.file || entry.file->attributes.type != nfs::FileType::kSymlink) return std::nullopt;
  Result<std::string> target = mount.read_link(entry.file->handle);
  if (!target && target.error().kind == ErrorKind::kFailed) return std::nullopt;
  return std::move(target).value();
}

void print_details(const nfs::Mount& mount, const nfs::Entry& entry) {
  if (!entry.file) {
    return fmt::print("{0:?<10} {0:>3} {0:>5} {0:>5} {0:>12} {0:>16} {1}\n", '?',
                      printable(entry.name));
  }
  const nfs::Attributes& is = entry.file->attributes;
  const std::optional<std::string> target = target_of(mount, entry);
  fmt::print("{} {:3} {:5} {:5} {:12} {:%F %R} {}{}\n", mode_text(is), is.links, is.uid, is.gid,
             is.size, fmt::localtime(std::chrono::system_clock::to_time_t(is.modified)),
             printable(entry.name), target ? " -> " + printable(*target) : "");
}

nlohmann::ordered_json describe(const nfs::Mount& mount, const nfs::Entry& entry) {
  nlohmann::ordered_json out{{"name", entry.name}, {"url_name", nfs::Location::encode(entry.name)}};
  if (!entry.file) return out;
  const nfs::Attributes& is = entry.file->attributes;
  out.update({{"type", name_of(is.type).word},
              {"mode", is.mode},
              {"links", is.links},
              {"uid", is.uid},
              {"gid", is.gid},
              {"size", is.size},
              {"modified_ns", is.modified.time_since_epoch().count()}});
  if (const std::optional<std::string> target = target_of(mount, entry)) out["target"] = *target;
  return out;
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
      fmt::print("{}\n", printable(entry.name));
    }
  }
  if (options.json)
    fmt::print("{}\n", all.dump(-1, ' ', true, nlohmann::json::error_handler_t::replace));
}

}  // namespace rdmarpc::cli
