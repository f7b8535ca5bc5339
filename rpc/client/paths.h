#pragma once

#include "rpc/client/destination.h"
#include "rpc/client/pending_call.h"

namespace rdmarpc::detail {

/// What one of a client's threads knows of the way to one listed address.
struct Path {
  const ListedAddress* address = nullptr;
  std::size_t index = 0;
  std::uint32_t connected = 0;  ///< How many connections stand.
  /// While it is, and another path is not, it gets only probes. Any answer ends that.
  bool is_down = false;
  Error outage{};  ///< The latest, if it has no connection.
  std::uint64_t calls = 0;
  CallList waiting;  ///< Those that may take no other path, and so must not hold up the rest.
};

/// For the loop's thread.
class Paths {
 public:
  explicit Paths(const Destination& destination);

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] auto begin() const { return all_.begin(); }
  [[nodiscard]] auto end() const { return all_.end(); }
  auto begin() { return all_.begin(); }
  auto end() { return all_.end(); }
  Path& operator[](std::size_t index) { return all_[index]; }

  /// Whether another path could take this one's calls now.
  [[nodiscard]] bool has_substitute(const Path& path) const;
  [[nodiscard]] bool is_avoided(const Path& path) const {
    return path.is_down && has_substitute(path);
  }
  [[nodiscard]] bool are_all_out() const;
  /// Why no path works. Its message is empty if one may.
  [[nodiscard]] Error outage() const noexcept;
  [[nodiscard]] std::size_t waiting_calls() const;

 private:
  std::size_t size_;  ///< Every call asks for it, and the vector would divide.
  std::vector<Path> all_;
};

}  // namespace rdmarpc::detail
