#pragma once

#include <rdmarpc/server.h>

#include <thread>

namespace rdmarpc {

/// Tells systemd, if it is there, when every listener works, and then that every loop still turns.
class Supervision {
 public:
  /// If `ready_without_devices`, a listener that waits for its device does not count.
  Supervision(const Server& server, bool ready_without_devices);

  void reloaded(bool accepted);
  static void reloading();
  static void stopping(std::chrono::microseconds time_needed);

 private:
  void report();
  void watch(const std::stop_token& stop);

  const Server& server_;
  std::atomic<bool> ready_;
  std::atomic<bool> reload_failed_ = false;
  std::jthread thread_;
};

}  // namespace rdmarpc
