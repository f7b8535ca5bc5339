#pragma once

#include <array>
#include <csignal>

namespace rdmarpc::cli {

/// Gives the program time to remove what it has made on a server. While this lives, the first
/// signal to end the program is put off, and takes effect in the destructor. One at a time.
class PostponedSignals {
 public:
  PostponedSignals();
  PostponedSignals(const PostponedSignals&) = delete;
  PostponedSignals& operator=(const PostponedSignals&) = delete;
  ~PostponedSignals();

  /// Throws if a signal has come.
  static void check();

 private:
  static constexpr std::array kSignals{SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE};

  std::array<struct sigaction, kSignals.size()> earlier_{};
};

}  // namespace rdmarpc::cli
