#include <CLI/CLI.hpp>

#include "config/config.h"
#include "proto/url.h"

namespace rdmarpc::config {
namespace {

constexpr int kUsageError = 2;

std::string check_url(const std::string& text) {
  const Result<proto::Url> url = proto::parse_url(text);
  return url ? std::string() : url.error().message;
}

}  // namespace

std::variant<Config, Exit> parse_flags(int argc, const char* const* argv) {
  Config config;
  CLI::App app("Serves ONC RPC over RDMA, software iWARP and TCP.", "rdmarpcd");
  app.set_version_flag("--version", "rdmarpcd " RDMARPC_VERSION);
  app.option_defaults()->always_capture_default();
  app.add_option("--listen", config.listen,
                 "iwarp://, rdma:// or tcp://HOST:PORT; repeat it for more listeners")
      ->type_name("URL")
      ->check(check_url);
  app.add_option("--credits", config.credits, "Calls that each client may have in flight")
      ->check(CLI::Range(1U, proto::kMaxCredits));
  app.add_option("--poll-us", config.poll_us, "Microseconds to spin after an event before sleeping")
      ->check(CLI::Range(0U, 10'000'000U));
  app.add_option("--log-level", config.log_level, "The least severe messages to log")
      ->check(CLI::IsMember({"debug", "info", "warning", "error"}));
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return Exit{app.exit(error) == 0 ? 0 : kUsageError};
  }
  return config;
}

}  // namespace rdmarpc::config
