#include "cli/inquiries.h"

#include <fmt/chrono.h>
#include <fmt/format.h>

#include <filesystem>

#include "cli/files/description.h"

namespace rdmarpc::cli {
namespace {

void print_field(std::string_view name, std::string_view value) {
  fmt::print("  {:<10} {}\n", name, value);
}

std::string time_text(nfs::Time time) {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(time);
  const std::tm local = fmt::localtime(std::chrono::system_clock::to_time_t(seconds));
  return fmt::format("{0:%F %T}.{1:09} {0:%z}", local, (time - seconds).count());
}

std::string size_text(std::uint64_t bytes) { return human_bytes(static_cast<double>(bytes)); }

/// A server's figures need not agree with each other.
std::uint64_t used_of(std::uint64_t total, std::uint64_t free) {
  return total - std::min(total, free);
}

}  // namespace

void show_file(const InquiryOptions& options) {
  const nfs::LastLink last = options.follows_link ? nfs::LastLink::kFollow : nfs::LastLink::kKeep;
  const nfs::Location location = nfs::Location::parse(options.url).value();
  const nfs::Mount mount = open_mount(location, options.remote);
  const nfs::Entry entry{without_last_slash(location.path).filename(),
                         value_or_fail(mount.find(location.path, last), "find", location.path)};
  const nfs::Attributes& is = entry.file->attributes;
  if (options.json) {
    nlohmann::ordered_json out = describe(mount, entry);
    out.update({{"accessed_ns", is.accessed.time_since_epoch().count()},
                {"changed_ns", is.changed.time_since_epoch().count()},
                {"used", is.used},
                {"file_id", is.file_id}});
    return print_json(out);
  }
  const std::optional<std::string> target = target_of(mount, entry);
  fmt::print("{}{}\n", shown_name(location.path), target ? " -> " + shown_name(*target) : "");
  print_field("type", type_word(is.type));
  print_field("size", fmt::format("{} bytes, {} on the disk", is.size, is.used));
  print_field("mode", fmt::format("{:04o} {}", is.mode, mode_text(is)));
  print_field("owner", fmt::format("user {}, group {}", is.uid, is.gid));
  print_field("links", std::to_string(is.links));
  print_field("file ID", std::to_string(is.file_id));
  print_field("accessed", time_text(is.accessed));
  print_field("modified", time_text(is.modified));
  print_field("changed", time_text(is.changed));
}

void show_space(const InquiryOptions& options) {
  const nfs::Location location = nfs::Location::parse(options.url).value();
  const nfs::Mount mount = open_mount(location, options.remote);
  const nfs::File file = value_or_fail(mount.find(location.path), "find", location.path);
  const nfs::Space space = value_or_fail(mount.space(file.handle), "measure", location.path);
  if (options.json) {
    return print_json({{"export", mount.export_path()},
                       {"total_bytes", space.total_bytes},
                       {"free_bytes", space.free_bytes},
                       {"available_bytes", space.available_bytes},
                       {"total_files", space.total_files},
                       {"free_files", space.free_files},
                       {"available_files", space.available_files}});
  }
  constexpr auto kRow = "{:<6} {:>12} {:>12} {:>12}\n";
  fmt::print("{}\n", shown_name(mount.export_path()));
  fmt::print(kRow, "", "TOTAL", "USED", "AVAILABLE");
  fmt::print(kRow, "space", size_text(space.total_bytes),
             size_text(used_of(space.total_bytes, space.free_bytes)),
             size_text(space.available_bytes));
  fmt::print(kRow, "files", space.total_files, used_of(space.total_files, space.free_files),
             space.available_files);
}

void show_exports(const InquiryOptions& options) {
  const std::vector<nfs::ListedExport> exports =
      nfs::list_exports(options.url, mount_options(options.remote)).value();
  auto all = nlohmann::ordered_json::array();
  for (const nfs::ListedExport& each : exports) {
    if (options.json) {
      all.push_back({{"path", each.path},
                     {"url_path", nfs::Location::encode(each.path)},
                     {"clients", each.clients}});
      continue;
    }
    std::vector<std::string> clients(each.clients.size());
    std::ranges::transform(each.clients, clients.begin(), shown_name);
    if (clients.empty()) clients = {"(everyone)"};
    fmt::print("{}  {}\n", shown_name(each.path), fmt::join(clients, ", "));
  }
  if (options.json) print_json(all);
}

}  // namespace rdmarpc::cli
