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
  constexpr std::chrono::milliseconds kPause = 20ms;
  const std::uint64_t awaited = ask("reload").at("reload");
  nlohmann::ordered_json reloads;
  // It counts its pauses, since a clock would also count the time that it was suspended.
  for (auto waited = 0ms; (reloads = ask("status").at("reloads")).at("ended") < awaited;
       waited += kPause) {
    if (waited > options.timeout_s * 1s) {
      throw Failure(ExitCode::kTimedOut, "the reload has not ended; an export's disk may be stuck");
    }
    std::this_thread::sleep_for(kPause);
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
