// What all subcommands share.
#pragma once

#include <stdexcept>
#include <string>

#include <rdmarpc/client.h>

namespace rdmarpc::cli {

/// Scripts rely on these values.
enum class ExitCode : std::uint8_t {
  kOk = 0,
  kFailed = 1,
  kUsage = 2,
  kRefused = 3,
  kTimedOut = 4,
  kWrongProgram = 5,
  kWrongData = 6,
  kConnectionLost = 7,
};

/// Ends a subcommand.
class Failure : public std::runtime_error {
 public:
  Failure(ExitCode code, const std::string& message) : std::runtime_error(message), code_(code) {}
  explicit Failure(const Error& error);
  [[nodiscard]] ExitCode code() const { return code_; }

 private:
  ExitCode code_;
};

struct Target {
  std::string url;
  double timeout_s = 30;
};

void set_timeouts(ClientOptions& options, double seconds);
Client connect(const Target& target, ClientOptions options = {});

/// Of several, names those that are down, on standard error.
void warn_of_lost_addresses(const Client& client);

/// As in "1.5 MiB".
std::string human_bytes(double bytes);

}  // namespace rdmarpc::cli
