#include "daemon/supervision.h"

#include <fmt/core.h>
#include <systemd/sd-daemon.h>

#include <condition_variable>

#include "transport/loop/out_of_memory.h"

namespace rdmarpc {

Supervision::Supervision(const Server& server, bool ready_without_devices)
    : server_(server), ready_(ready_without_devices) {
  if (sd_notify(0, ready_ ? "READY=1" : "STATUS=Starting") <= 0) return;
  thread_ = std::jthread([this](const std::stop_token& stop) { watch(stop); });
}

void Supervision::reloading() { sd_notify(0, "RELOADING=1"); }

void Supervision::reloaded(bool accepted) {
  reload_failed_ = !accepted;
  if (ready_) sd_notify(0, "READY=1");
}

void Supervision::stopping(std::chrono::microseconds time_needed) {
  sd_notify(0, fmt::format("STOPPING=1\nEXTEND_TIMEOUT_USEC={}", time_needed.count()).c_str());
}

void Supervision::watch(const std::stop_token& stop) {
  std::chrono::microseconds period = std::chrono::seconds(1);
  if (std::uint64_t limit = 0; sd_watchdog_enabled(0, &limit) > 0) {
    period = std::min<std::chrono::microseconds>(period, std::chrono::microseconds(limit) / 3);
  }
  std::mutex mutex;
  std::unique_lock lock(mutex);
  for (std::condition_variable_any pause; !stop.stop_requested();
       pause.wait_for(lock, stop, period, [] { return false; })) {
    transport::had_memory([&] { report(); });
  }
}

void Supervision::report() {
  const ServerStatistics totals = server_.statistics();  // Every loop must take a turn for this.
  std::string notes = reload_failed_ ? "; the last reload was refused" : "";
  bool all_work = true;
  for (const ListenerStatus& listener : server_.listeners()) {
    if (listener.has_device) continue;
    all_work = false;
    notes += fmt::format("; {} waits for a device", listener.url);
  }
  const char* state = ready_ ? "" : "EXTEND_TIMEOUT_USEC=60000000";
  if (all_work && !ready_.exchange(true)) state = "READY=1";
  sd_notify(0, fmt::format("WATCHDOG=1\nSTATUS={} connections, {} calls in progress{}\n{}",
                           totals.connections, totals.calls_in_progress, notes, state)
                   .c_str());
}

}  // namespace rdmarpc
