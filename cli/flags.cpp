#include "cli/flags.h"

#include "cli/cp.h"
#include "cli/inquiries.h"
#include "cli/ls.h"
#include "cli/names.h"

namespace rdmarpc::cli {
namespace {

constexpr const char* kPathUrl = "URL/absolute/path";

/// Returns the options with which `command` will be run, for its flags to fill in.
template <typename Options>
Options& run_with_options(CLI::App& command, void (*run)(const Options&)) {
  const auto options = std::make_shared<Options>();
  command.callback([options, run] { run(*options); });
  return *options;
}

void add_ls(CLI::App& app) {
  CLI::App& command = *app.add_subcommand("ls", "List a directory of an NFS server");
  LsOptions& options = run_with_options(command, ls);
  command.add_option("URL", options.url, kPathUrl)->required();
  command.add_flag("-l,--long", options.detailed, "Show modes, owners, sizes and times");
  command.add_flag("--json", options.json, "Print one JSON array");
  add_remote(command, options.remote);
}

/// What follows the second path. CLI11 would split "[a,b]" in an option that takes a list.
std::vector<std::string> further_paths(const CLI::App& command) {
  std::vector<std::string> paths = command.remaining();
  const auto end_of_flags = std::ranges::find(paths, "--");
  const auto flag = std::find_if(paths.begin(), end_of_flags, [](const std::string& word) {
    return word.size() > 1 && word.front() == '-';
  });
  if (flag != end_of_flags) throw CLI::ExtrasError({*flag});
  if (end_of_flags != paths.end()) paths.erase(end_of_flags);
  return paths;
}

void add_cp(CLI::App& app) {
  CLI::App& command = *app.add_subcommand("cp", "Copy to or from an NFS server")->allow_extras();
  const auto shared = std::make_shared<CpOptions>(CpOptions{.paths = {"", ""}});
  command.callback([shared, &command] {
    std::ranges::move(further_paths(command), std::back_inserter(shared->paths));
    cp(*shared);
  });
  CpOptions& options = *shared;
  command
      .add_option("FROM", options.paths[0],
                  "URL/absolute/path, or a local path; - is standard input. There may be several")
      ->required();
  command.add_option("TO", options.paths[1], "The other of the two; - is standard output")
      ->required();
  command.add_flag("-p,--preserve", options.preserves, "Keep modes, times, owners and hard links");
  command.add_flag("-u,--update", options.updates, "Skip files of the same size and time");
  command.add_flag("-r,-R,--recursive", options.recursive, "Copy directories, and links as links");
  add_remote(command, options.remote);
}

void add_mv(CLI::App& app) {
  CLI::App& command = *app.add_subcommand("mv", "Rename a file within an export");
  MvOptions& options = run_with_options(command, move_file);
  command.add_option("FROM", options.from, kPathUrl)->required();
  command.add_option("TO", options.to, "The new name, or a directory; a URL too")->required();
  add_remote(command, options.remote);
}

void add_rm(CLI::App& app) {
  CLI::App& command = *app.add_subcommand("rm", "Remove files from an NFS server");
  RmOptions& options = run_with_options(command, remove_files);
  command.add_option("URL", options.urls, kPathUrl)->required();
  command.add_flag("-r,-R,--recursive", options.recursive, "Remove directories and all in them");
  command.add_flag("-f,--force", options.ignores_missing, "Accept a name that is missing");
  add_remote(command, options.remote);
}

void add_mkdir(CLI::App& app) {
  CLI::App& command = *app.add_subcommand("mkdir", "Make directories on an NFS server");
  MkdirOptions& options = run_with_options(command, make_directories);
  command.add_option("URL", options.urls, kPathUrl)->required();
  command.add_flag("-p,--parents", options.parents, "Make parents too, and accept what exists");
  add_remote(command, options.remote);
}

InquiryOptions& add_inquiry(CLI::App& command, void (*run)(const InquiryOptions&),
                            const char* url) {
  InquiryOptions& options = run_with_options(command, run);
  command.add_option("URL", options.url, url)->required();
  command.add_flag("--json", options.json, "Print JSON");
  add_remote(command, options.remote);
  return options;
}

void add_inquiries(CLI::App& app) {
  CLI::App& stat = *app.add_subcommand("stat", "Show a file's attributes");
  stat.add_flag("-L,--dereference", add_inquiry(stat, show_file, kPathUrl).follows_link,
                "Follow a link at the end of the path");
  add_inquiry(*app.add_subcommand("df", "Show the room in an export"), show_space, kPathUrl);
  add_inquiry(*app.add_subcommand("exports", "List a server's exports"), show_exports,
              "The server");
}

}  // namespace

std::string check_seconds(const std::string& text) {
  double seconds = 0;
  const bool valid = CLI::detail::lexical_cast(text, seconds) && seconds >= 0.001 && seconds <= 1e6;
  return valid ? "" : "must be from 0.001 to 1000000 seconds";
}

void add_timeout(CLI::App& command, double& seconds) {
  command.add_option("--timeout", seconds, "Seconds to wait for each reply")
      ->capture_default_str()
      ->check(check_seconds);
}

void add_mount_port(CLI::App& command, std::uint16_t& port) {
  command.add_option("--mount-port", port, "MOUNT's TCP port (default: found by asking)")
      ->check(CLI::Range(1, UINT16_MAX));
}

void add_remote(CLI::App& command, RemoteOptions& options) {
  add_mount_port(command, options.mount_port);
  add_timeout(command, options.timeout_s);
}

void add_file_commands(CLI::App& app) {
  for (const auto add : {add_ls, add_cp, add_mv, add_rm, add_mkdir, add_inquiries}) add(app);
}

}  // namespace rdmarpc::cli
