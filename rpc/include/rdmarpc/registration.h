#pragma once

#include <memory>

namespace rdmarpc {

/// Keeps memory registered with RDMA devices, so that bulk data inside it costs no registration
/// for each call. It gives a peer no access, unless it was made with KeyLife::kConnection.
/// Destroy it before freeing the memory.
///
/// Threads: any, one at a time.
class Registration {
 public:
  Registration() = default;
  explicit Registration(std::shared_ptr<void> entry) : entry_(std::move(entry)) {}
  Registration(Registration&&) = default;
  Registration& operator=(Registration&&) = default;
  ~Registration() = default;

 private:
  std::shared_ptr<void> entry_;
};

}  // namespace rdmarpc
