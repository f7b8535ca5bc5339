#include "cli/files/description.h"

#include <fmt/format.h>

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

}  // namespace

std::string shown_name(const std::string& name) {
  const std::string quoted = fmt::format("{}", in_quotes(name));
  return quoted.size() == name.size() + 2 ? name : quoted;
}

std::string_view type_word(nfs::FileType type) { return name_of(type).word; }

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

void print_json(const nlohmann::ordered_json& value) {
  fmt::print("{}\n", value.dump(-1, ' ', true, nlohmann::json::error_handler_t::replace));
}

}  // namespace rdmarpc::cli
