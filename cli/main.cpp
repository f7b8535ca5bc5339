#include <CLI/CLI.hpp>
#include <iostream>

#include "check/check.h"
#include "cli/bench.h"
#include "cli/check.h"
#include "cli/cp.h"
#include "cli/doctor.h"
#include "cli/echo.h"
#include "cli/ls.h"
#include "cli/ping.h"
#include "cli/reload.h"
#include "cli/status.h"
#include "config/config.h"
#include "proto/text.h"

namespace rdmarpc::cli {
namespace {

constexpr const char* kFooter =
    "A URL is iwarp://HOST[:PORT], rdma://HOST[:PORT] or tcp://HOST:PORT, with settings such as\n"
    "?crc=off&ird=4&inline=8192&credits=32&segment=4096.\n\n"
    "Exit codes: 1 other failure, 2 usage, 3 refused or unreachable, 4 timed out,\n"
    "5 wrong program, 6 wrong data, 7 connection lost.";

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

CLI::App& add_command(CLI::App& app, const std::string& name, const std::string& purpose,
                      Target& target) {
  CLI::App& command = *app.add_subcommand(name, purpose);
  command.add_option("URL", target.url, "The server")->required();
  add_timeout(command, target.timeout_s);
  return command;
}

void add_ping(CLI::App& app, PingOptions& options) {
  CLI::App& command =
      add_command(app, "ping", "Call procedure 0 and show what was negotiated", options.target);
  command.add_option("--program", options.procedure.program, "Default: rdmarpcd's test program");
  command.add_option("--version", options.procedure.version, "The program's version")
      ->capture_default_str();
  command.add_option("--count", options.count, "How many calls")
      ->capture_default_str()
      ->check(CLI::Range(1U, 10'000'000U));
  command.add_flag("--json", options.json, "Print one JSON object");
  command.callback([&] { ping(options); });
}

void add_echo(CLI::App& app, EchoOptions& options) {
  CLI::App& command =
      add_command(app, "echo", "Send a file to the server and get it back", options.target);
  command.add_option("FILE", options.input, "The file to send; - is standard input")->required();
  command.add_option("-o,--output", options.output, "Where to put it; - is standard output")
      ->required();
  command.callback([&] { echo(options); });
}

void add_bench(CLI::App& app, BenchOptions& options) {
  CLI::App& command =
      add_command(app, "bench", "Measure rate, bandwidth and latency", options.target);
  command.add_option("--op", options.op, "mix is 50% reads, 20% writes and 30% metadata")
      ->capture_default_str()
      ->check(CLI::IsMember({"null", "read", "write", "mix"}));
  command.add_option("--size", options.size, "Bytes in a transfer (default: 1MiB; mix: 32KiB)")
      ->check(CLI::Range(0, TEST_MAX_DATA))
      ->transform(CLI::AsSizeValue(false).description(""));
  command.add_option("--depth", options.depth, "Calls in flight (default: 1; mix: 100)")
      ->check(CLI::Range(1, 65536));
  command.add_option("--seconds", options.seconds, "How long to measure")
      ->capture_default_str()
      ->check(check_seconds);
  command.add_option("--poll-us", options.poll_us, "Microseconds to spin before sleeping")
      ->capture_default_str()
      ->check(CLI::Range(std::int64_t{0}, config::kMaxPollTime.count()));
  command.add_flag("--json", options.json, "Print one JSON object");
  command.callback([&] { bench(options); });
}

void add_remote(CLI::App& command, RemoteOptions& options) {
  command
      .add_option("--mount-port", options.mount_port, "MOUNT's TCP port (default: found by asking)")
      ->check(CLI::Range(1, UINT16_MAX));
  add_timeout(command, options.timeout_s);
}

void add_cp(CLI::App& app, CpOptions& options) {
  CLI::App& command = *app.add_subcommand("cp", "Copy to or from an NFS server");
  command
      .add_option("FROM", options.from, "URL/absolute/path, or a local path; - is standard input")
      ->required();
  command.add_option("TO", options.to, "The other of the two; - is standard output")->required();
  command.add_flag("-r,-R,--recursive", options.recursive, "Copy directories, and links as links");
  add_remote(command, options.remote);
  command.callback([&] { cp(options); });
}

void add_ls(CLI::App& app, LsOptions& options) {
  CLI::App& command = *app.add_subcommand("ls", "List a directory of an NFS server");
  command.add_option("URL", options.url, "URL/absolute/path")->required();
  command.add_flag("-l,--long", options.detailed, "Show modes, owners, sizes and times");
  command.add_flag("--json", options.json, "Print one JSON array");
  add_remote(command, options.remote);
  command.callback([&] { ls(options); });
}

void add_check(CLI::App& app, CheckOptions& options) {
  CLI::App& command =
      *app.add_subcommand("check", "Check any RPC-over-RDMA server against the RFCs");
  command
      .add_option("URL", options.url,
                  "The server; with /absolute/path, also a directory that NFSv3 may write in")
      ->required();
  command.add_flag("--faults", options.faults,
                   "Also send malformed messages. They may upset a server in production");
  command.add_option("--only", options.only, "Run just this check, and no bench; may be repeated")
      ->type_name("NAME")
      ->allow_extra_args(false)
      ->check(CLI::IsMember(check::names()).description(""));
  CLI::Option* const program = command.add_option(
      "--program", options.program, "Whose procedure 0 to call (default: rdmarpcd's, or NFS's)");
  command.add_option("--version", options.version, "That program's version")
      ->capture_default_str()
      ->needs(program);
  command.add_flag("--json", options.json, "Print one JSON object");
  add_remote(command, options.remote);
  command.callback([&] { check_server(options); });
}

void add_admin_socket(CLI::App& command, std::string& path) {
  command.add_option("--admin-socket", path, "Default: this user's daemon's, or else the system's")
      ->type_name("PATH");
}

void add_status(CLI::App& app, StatusOptions& options) {
  CLI::App& command =
      *app.add_subcommand("status", "Show what the local daemon's connections wait for");
  add_admin_socket(command, options.admin_socket);
  command.add_option("--drop", options.drop, "Close the connection with this ID")->type_name("ID");
  command.add_flag("--json", options.json, "Print one JSON object");
  add_timeout(command, options.timeout_s);
  command.callback([&] { status(options); });
}

void add_reload(CLI::App& app, ReloadOptions& options) {
  CLI::App& command =
      *app.add_subcommand("reload", "Make the local daemon read its configuration again");
  add_admin_socket(command, options.admin_socket);
  add_timeout(command, options.timeout_s);
  command.callback([&] { reload(options); });
}

void add_doctor(CLI::App& app, DoctorOptions& options) {
  CLI::App& command =
      *app.add_subcommand("doctor", "Check this machine's RDMA set-up and its daemon");
  add_admin_socket(command, options.admin_socket);
  command.add_flag("--json", options.json, "Print one JSON array");
  command.callback([&] { doctor(options); });
}

ExitCode run(int argc, char** argv) {
  CLI::App app("Calls ONC RPC and NFS servers over RDMA, software iWARP and TCP.", "rdmarpc");
  app.failure_message([](const CLI::App* /*unused*/, const CLI::Error& error) {
    return printable(error.what()) + "\nRun with --help for more information.\n";
  });
  app.set_version_flag("--version", "rdmarpc " RDMARPC_VERSION);
  app.footer(kFooter)->require_subcommand(0, 1);
  PingOptions ping_options;
  EchoOptions echo_options;
  BenchOptions bench_options;
  CheckOptions check_options;
  CpOptions cp_options;
  LsOptions ls_options;
  StatusOptions status_options;
  ReloadOptions reload_options;
  DoctorOptions doctor_options;
  add_ls(app, ls_options);
  add_cp(app, cp_options);
  add_ping(app, ping_options);
  add_echo(app, echo_options);
  add_bench(app, bench_options);
  add_check(app, check_options);
  add_status(app, status_options);
  add_reload(app, reload_options);
  add_doctor(app, doctor_options);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? ExitCode::kOk : ExitCode::kUsage;
  } catch (const Exception& error) {
    throw Failure(error.error());
  }
  if (app.get_subcommands().empty()) {
    std::cerr << app.help();
    return ExitCode::kUsage;
  }
  if (std::fflush(stdout) != 0)
    throw std::system_error(errno, std::system_category(), "cannot print");
  return ExitCode::kOk;
}

}  // namespace
}  // namespace rdmarpc::cli

int main(int argc, char** argv) try {
  return static_cast<int>(rdmarpc::cli::run(argc, argv));
} catch (const std::bad_alloc&) {
  std::cerr << "rdmarpc: out of memory\n";
  return static_cast<int>(rdmarpc::cli::ExitCode::kFailed);
} catch (const std::exception& error) {
  std::cerr << "rdmarpc: " << rdmarpc::printable(error.what()) << '\n';
  const auto* const failure = dynamic_cast<const rdmarpc::cli::Failure*>(&error);
  return static_cast<int>(failure != nullptr ? failure->code() : rdmarpc::cli::ExitCode::kFailed);
}
