#include "cli/reload.h"

#include <fmt/format.h>

#include <thread>

#include "cli/admin_client.h"
#include "cli/command.h"

namespace rdmarpc::cli {

void reload(const ReloadOptions& options) {
  using namespace std::chrono_literals;
  const auto ask = [&](const std::string& request) {
    return ask_daemon(options.admin_socket, request, options.timeout_s);
  };
  const auto deadline = std::chrono::steady_clock::now() + options.timeout_s * 1s;
  const std::uint64_t awaited = ask("reload").at("reload");
  nlohmann::ordered_json reloads;
  while ((reloads = ask("status").at("reloads")).at("ended") < awaited) {
    if (std::chrono::steady_clock::now() > deadline) {
      throw Failure(ExitCode::kTimedOut, "the reload has not ended; an export's disk may be stuck");
    }
    std::this_thread::sleep_for(20ms);
  }
  if (const auto& refusal = reloads.at("refusal"); !refusal.is_null()) {
    throw Failure(ExitCode::kFailed,
                  "the configuration stays as it was: " + refusal.get<std::string>());
  }
  const std::vector<std::string> keys = reloads.at("needs_restart");
  fmt::print("Reloaded.{}{}\n",
             keys.empty() ? "" : " These changes need a restart: ", fmt::join(keys, ", "));
}

}  // namespace rdmarpc::cli
