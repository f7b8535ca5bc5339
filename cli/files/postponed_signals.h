#pragma once

#include <stdexcept>

namespace rdmarpc::cli {

class Interrupted : public std::runtime_error {
 public:
  Interrupted() : std::runtime_error("interrupted") {}
};

/// Gives the program time to remove what it has made on a server. While any of these lives, the
/// first signal to end the program is put off, and takes effect in the last one's destructor. For
/// any thread.
class PostponedSignals {
 public:
  /// Like check(), so that nothing new is begun.
  PostponedSignals();
  PostponedSignals(const PostponedSignals&) = delete;
  PostponedSignals& operator=(const PostponedSignals&) = delete;
  ~PostponedSignals();

  /// Throws Interrupted if a signal has come.
  static void check();
};

}  // namespace rdmarpc::cli
