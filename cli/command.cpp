#include "cli/command.h"

#include <fmt/core.h>

#include "proto/text.h"

namespace rdmarpc::cli {
namespace {

ExitCode exit_code_for(const Error& error) {
  if (error.rejection) {
    return error.rejection->status <= Status::kProcUnavail ? ExitCode::kWrongProgram
                                                           : ExitCode::kFailed;
  }
  switch (error.kind) {
    case ErrorKind::kInvalid:
      return ExitCode::kUsage;
    case ErrorKind::kUnreachable:
      return ExitCode::kRefused;
    case ErrorKind::kTimedOut:
      return ExitCode::kTimedOut;
    case ErrorKind::kDisconnected:
      return ExitCode::kConnectionLost;
    default:
      return ExitCode::kFailed;
  }
}

}  // namespace

Failure::Failure(const Error& error) : Failure(exit_code_for(error), error.message) {}

void set_timeouts(ClientOptions& options, double seconds) {
  options.call_timeout =
      std::chrono::duration_cast<std::chrono::nanoseconds>(std::chrono::duration<double>(seconds));
  options.connect_timeout = std::min(options.connect_timeout, options.call_timeout);
}

Client connect(const Target& target, ClientOptions options) {
  set_timeouts(options, target.timeout_s);
  options.wait_out_outages = false;
  return Client::connect(target.url, options).value();
}

void warn_of_lost_addresses(const Client& client) {
  const std::vector<AddressStatus> addresses = client.addresses();
  for (const AddressStatus& address : addresses) {
    if (address.is_down && addresses.size() > 1)
      fmt::print(stderr, "rdmarpc: warning: {} is down\n", printable(address.url));
  }
}

std::string human_bytes(double bytes) {
  if (bytes < 1024) return fmt::format("{:.0f} B", bytes);
  for (const char* unit : {"KiB", "MiB", "GiB"}) {
    bytes /= 1024;
    if (bytes < 1024) return fmt::format("{:.4g} {}", bytes, unit);
  }
  return fmt::format("{:.1f} TiB", bytes / 1024);
}

}  // namespace rdmarpc::cli
