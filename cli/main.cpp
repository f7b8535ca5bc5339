#include <CLI/CLI.hpp>
#include <iostream>

#include "check/check.h"
#include "cli/bench.h"
#include "cli/call.h"
#include "cli/check.h"
#include "cli/doctor.h"
#include "cli/echo.h"
#include "cli/flags.h"
#include "cli/ping.h"
#include "cli/reload.h"
#include "cli/status.h"
#include "cli/top.h"
#include "config/config.h"
#include "proto/text.h"

namespace rdmarpc::cli {
namespace {

constexpr const char* kFooter =
    "A URL is iwarp://HOST[:PORT], rdma://HOST[:PORT] or tcp://HOST:PORT, with settings such as\n"
    "?crc=off&ird=4&inline=8192&credits=32&segment=4096. It may list several hosts, with "
    "commas.\n\n"
    "Exit codes: 1 other failure, 2 usage, 3 refused or unreachable, 4 timed out,\n"
    "5 wrong program, 6 wrong data, 7 connection lost.";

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
  const CLI::Option* const program = command.add_option("--program", options.procedure.program,
                                                        "Default: rdmarpcd's test program");
  const CLI::Option* const version = command.add_option(
      "--version", options.procedure.version, "The program's version (default: found by asking)");
  command.add_option("--count", options.count, "How many calls")
      ->capture_default_str()
      ->check(CLI::Range(1U, 10'000'000U));
  command.add_flag("--json", options.json, "Print one JSON object");
  command.callback([&options, program, version] {
    options.finds_versions = !program->empty() && version->empty();
    ping(options);
  });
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
  command.get_option("URL")->description("rdmarpcd; or with /absolute/path, any NFS server");
  command
      .add_option("--op", options.op,
                  "Default: null; with a path, read. mix is 50% reads, 20% writes and 30% metadata")
      ->check(CLI::IsMember({"null", "read", "write", "mix", "stat", "create"}));
  command.add_option("--files", options.files, "With a path: how many to work on (default: 1)")
      ->check(CLI::Range(1, 1'000'000));
  command.add_option("--connections", options.connections, "To each address (default: --threads)")
      ->check(CLI::Range(1, 64));
  command.add_option("--threads", options.threads, "They share the depth and the connections")
      ->capture_default_str()
      ->check(CLI::Range(1, 64));
  add_mount_port(command, options.mount_port);
  command
      .add_option("--size", options.size,
                  "Bytes in a transfer (default: 1MiB; mix: 32KiB; many files: 4KiB)")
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

void add_call(CLI::App& app, CallOptions& options) {
  CLI::App& command =
      add_command(app, "call", "Call any procedure, with XDR in hexadecimal", options.target);
  command.add_option("PROGRAM", options.procedure.program, "Its number")->required();
  command.add_option("VERSION", options.procedure.version, "The program's version")->required();
  command.add_option("PROCEDURE", options.procedure.number, "Its number")->required();
  CLI::Option* const hex = command.add_option("HEX", options.hex, "The arguments");
  command.add_option("--file", options.input, "Take them from a file; - is standard input")
      ->excludes(hex);
  CLI::Option* const output = command.add_option(
      "-o,--output", options.output, "Write the results to a file; - is standard output");
  command.add_flag("--json", options.json, "Print one JSON object")->excludes(output);
  command.add_flag("--auth-sys", options.auth_sys, "Send your user and group");
  command.add_option("--max-reply", options.max_reply, "Bytes of results on RDMA (default: 64KiB)")
      ->transform(CLI::AsSizeValue(false).description(""));
  command.callback([&] { call_procedure(options); });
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
      *app.add_subcommand("status", "Show the local daemon's exports, clients and connections");
  add_admin_socket(command, options.admin_socket);
  command.add_flag("--files", options.files, "Also list open files that have no locks");
  CLI::Option* const drop =
      command.add_option("--drop", options.drop, "Close the connection with this ID")
          ->type_name("ID");
  command
      .add_option("--expire", options.expire,
                  "Take all opens and locks from the client with this ID")
      ->type_name("ID")
      ->excludes(drop);
  command.add_flag("--json", options.json, "Print one JSON object");
  add_timeout(command, options.timeout_s);
  command.callback([&] { status(options); });
}

void add_top(CLI::App& app, TopOptions& options) {
  CLI::App& command = *app.add_subcommand("top", "Show who is using the local daemon's exports");
  add_admin_socket(command, options.admin_socket);
  command.add_option("--interval", options.interval_s, "Seconds between two screens")
      ->capture_default_str()
      ->check(check_seconds);
  command.add_option("--count", options.count, "How many screens (default: until Ctrl-C)")
      ->check(CLI::Range(1U, UINT32_MAX));
  command.add_flag("--json", options.json, "Print one JSON object, on one line, for each");
  add_timeout(command, options.timeout_s);
  command.callback([&] { top(options); });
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
  CallOptions call_options;
  StatusOptions status_options;
  TopOptions top_options;
  ReloadOptions reload_options;
  DoctorOptions doctor_options;
  add_file_commands(app);
  add_ping(app, ping_options);
  add_call(app, call_options);
  add_echo(app, echo_options);
  add_bench(app, bench_options);
  add_check(app, check_options);
  add_status(app, status_options);
  add_top(app, top_options);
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
