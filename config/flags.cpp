#include <CLI/CLI.hpp>

#include "config/config.h"
#include "config/import.h"
#include "proto/text.h"
#include "transport/url.h"

namespace rdmarpc::config {
namespace {

constexpr int kUsageError = 2;

/// What the flags say beyond the values of Config.
struct Flags {
  std::optional<std::string> file;
  bool check = false;
  std::vector<std::string> exports;
  std::vector<std::string> allow;
  Export rules;
  bool is_mount_point = false;
  Storage storage;
  std::vector<std::string> imports;
  Places places;  ///< Of the file's keys that no flag has replaced.
};

void add_export_flags(CLI::App& app, Config& config, Flags& flags) {
  CLI::Option* const exports =
      app.add_option("--export", flags.exports,
                     "Serve this directory over NFS; repeat it for more")
          ->type_name("DIR")
          ->allow_extra_args(false);  // Or CLI11 would read [name] as a list.
  app.add_option("--allow", flags.allow, "Clients that may use --export, beside loopback")
      ->type_name("CLIENT")
      ->needs(exports);
  app.add_flag("--read-only", flags.rules.read_only, "Refuse changes to --export")->needs(exports);
  CLI::Option* const keep_root =
      app.add_flag_callback(
             "--no-root-squash", [&] { flags.rules.squash = Squash::kNone; },
             "Let a client's root act as root")
          ->needs(exports);
  app.add_flag_callback(
         "--all-squash", [&] { flags.rules.squash = Squash::kAll; },
         "Make every caller act as nobody")
      ->needs(exports)
      ->excludes(keep_root);
  app.add_flag("--privileged-port", flags.rules.privileged_port,
               "Refuse tcp:// callers whose port is above 1023")
      ->needs(exports);
  const auto add_switch = [&](const char* name, bool& value, const char* purpose) {
    app.add_flag(name, value, purpose)->needs(exports);
  };
  add_switch("--manage-gids", flags.rules.manage_gids, "Take callers' groups from this host");
  add_switch("--crossmnt", flags.rules.crossmnt, "Also serve what is mounted below --export");
  add_switch("--mountpoint", flags.is_mount_point, "Serve --export only while it is a mount point");
  add_switch("--stable-inodes", flags.storage.stable_inodes,
             "Its FUSE file system's inode numbers last, as GlusterFS's do");
  add_switch("--shared", flags.storage.shared, "Other hosts change its file system too");
  app.add_option("--import-exports", flags.imports, "Print an exports(5) file as TOML, and exit")
      ->type_name("FILE")
      ->allow_extra_args(false);
  app.add_option("--state-dir", config.state_dir,
                 "For the key of the file handles, and the record of clients")
      ->type_name("DIR");
}

void add_nfs_flags(CLI::App& app, Config& config) {
  app.add_flag("--rpcbind", config.rpcbind,
               "Register NFS version 3 and MOUNT with the local rpcbind");
  app.add_flag_callback(
      "--no-nfs3", [&] { config.nfs3 = false; }, "Serve neither NFS version 3 nor MOUNT");
  app.add_flag_callback("--no-nfs4", [&] { config.nfs4 = false; }, "Do not serve NFS version 4");
  app.add_option_function<std::int64_t>(
         "--lease", [&](std::int64_t seconds) { config.lease = std::chrono::seconds(seconds); },
         "A client that is silent for this long loses its locks (default: 90s)")
      ->transform(CLI::AsNumberWithUnit(std::map<std::string, std::int64_t>{{"s", 1}, {"min", 60}}))
      ->check(CLI::Range(kLeastLease.count(), kMostLease.count()));
}

void add_tuning_flags(CLI::App& app, Config& config) {
  app.add_option("--read-depth", config.read_depth, "RDMA Reads outstanding on each connection")
      ->check(CLI::Range(1U, transport::kMaxReadDepth));
  app.add_option("--inline-size", config.inline_bytes, "The largest Send, such as 4KiB")
      ->transform(CLI::AsSizeValue(false).description(""));
  app.add_option("--threads", config.threads, "Threads for connections; 0 follows the cores")
      ->check(CLI::Range(0U, kMostThreads));
  app.add_option("--workers", config.workers,
                 "The most threads for the disk; 0 follows the credits")
      ->check(CLI::Range(0U, kMostWorkers));
  app.add_option("--cpus", config.cpus, "Where to run: near the RDMA devices, all, or as in 0-7,16")
      ->type_name("LIST")
      ->check(check_cpus);
  app.add_flag("--huge-pages", config.huge_pages, "Keep buffers in transparent huge pages");
  app.add_option("--pinned-memory", config.pinned_bytes, "The most that RDMA devices may pin")
      ->default_str("")
      ->check(CLI::Range(kLeastMemoryBytes, kMostMemoryBytes))
      ->transform(CLI::AsSizeValue(false).description(""));
}

/// Returns the exit code, if the program should end.
std::optional<int> parse(int argc, const char* const* argv, Config& config, Flags& flags) {
  CLI::App app("Serves ONC RPC and NFS over RDMA, software iWARP and TCP.", "rdmarpcd");
  app.failure_message([](const CLI::App* /*app*/, const CLI::Error& error) {
    return printable(error.what()) + "\nRun with --help for more information.\n";
  });
  app.set_version_flag("--version", "rdmarpcd " RDMARPC_VERSION);
  app.add_option_function<std::string>(
         "--config", [&](const std::string& path) { flags.file = path; },
         "A TOML file, which other flags override")
      ->type_name("FILE");
  app.add_flag("--check", flags.check, "Check the configuration, and exit");
  app.option_defaults()->always_capture_default();
  app.add_option("--listen", config.listen,
                 "iwarp://, rdma:// or tcp://HOST:PORT; repeat it for more listeners")
      ->type_name("URL")
      ->check(check_listener);
  app.add_option("--credits", config.credits, "Calls that each client may have in flight")
      ->check(CLI::Range(1U, transport::kMaxCredits));
  add_tuning_flags(app, config);
  app.add_option_function<std::int64_t>(
         "--poll-us", [&](std::int64_t us) { config.poll_time = std::chrono::microseconds(us); },
         "Microseconds to spin after an event before sleeping")
      ->check(CLI::Range(std::int64_t{0}, kMaxPollTime.count()));
  app.add_option("--log-level", config.log_level, "The least severe messages to log")
      ->check(CLI::IsMember(std::vector<std::string>(kLogLevels.begin(), kLogLevels.end())));
  app.add_option("--memory", config.memory_bytes, "The budget for all calls, such as 512MiB")
      ->check(CLI::Range(kLeastMemoryBytes, kMostMemoryBytes))
      ->transform(CLI::AsSizeValue(false).description(""));
  app.option_defaults()->always_capture_default(false);
  app.add_flag("--wait-for-device", config.wait_for_device,
               "Start even if no listener has its RDMA device yet");
  app.add_option("--admin-socket", config.admin_socket, "Where 'rdmarpc status' finds the daemon")
      ->type_name("PATH");
  app.add_option("--metrics", config.metrics, "Serve Prometheus metrics on this address")
      ->type_name("HOST:PORT")
      ->check(check_metrics);
  add_export_flags(app, config, flags);
  add_nfs_flags(app, config);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kUsageError;
  }
  std::erase_if(flags.places, [&](const auto& place) {
    std::string name =
        place.first == "metrics.listen" ? "metrics" : place.first.substr(place.first.find('.') + 1);
    std::ranges::replace(name, '_', '-');
    const CLI::Option* const flag = app.get_option_no_throw("--" + name);
    return flag != nullptr && flag->count() > 0;
  });
  return std::nullopt;
}

void apply_exports(Flags& flags, Config& config) {
  if (flags.exports.empty()) return;
  for (const std::string& text : flags.allow) flags.rules.add_client(text).value();
  config.exports.clear();
  config.storage.clear();
  for (const std::string& path : flags.exports) {
    flags.rules.path = path;
    if (flags.is_mount_point) flags.storage.mount_point = path;
    const std::string why = add_export(config, flags.rules, flags.storage);
    if (!why.empty()) throw Exception({ErrorKind::kInvalid, why});
  }
  // A command line that would serve nothing has more likely a typing error.
  if (!config.looks_at_exports || flags.is_mount_point ||
      std::ranges::any_of(flags.exports, &std::string::empty, why_missing)) {
    return;
  }
  const std::string& path = flags.exports.front();
  throw Exception(
      {ErrorKind::kInvalid, "cannot export " + in_quotes(path) + ": " + why_missing(path)});
}

void report_check(const Config& config) {
  if (!config.looks_at_exports) std::cerr << "warning: an export's file system does not answer\n";
  for (const auto& [path, storage] : config.storage) {
    if (!config.looks_at_exports) break;
    if (const std::string why = why_missing(path); !why.empty())
      std::cerr << "warning: " << in_quotes(path) << " cannot be served now: " << why << '\n';
  }
  std::cout << "The configuration is valid.\n";
}

}  // namespace

std::variant<Config, Exit> parse_flags(int argc, const char* const* argv, Occasion occasion) {
  Config config{.looks_at_exports = occasion == Occasion::kStart};
  Flags flags;
  if (const std::optional<int> code = parse(argc, argv, config, flags)) return Exit{*code};
  if (!flags.imports.empty()) {
    import_exports(flags.imports, std::cout, std::cerr);
    return Exit{std::cout.flush() ? 0 : 1};
  }
  if (flags.file) {
    config = {.looks_at_exports = occasion == Occasion::kStart};
    flags.places = read_file(*flags.file, config);
    parse(argc, argv, config, flags);
  }
  apply_exports(flags, config);
  complete(config, flags.places);
  if (!flags.check) return config;
  report_check(config);
  return Exit{};
}

}  // namespace rdmarpc::config
