#pragma once

#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include <cstdlib>
#include <deque>
#include <optional>

#include "transport/loop/descriptor.h"

namespace rdmarpc::profiles {

/// Stands in for one of the kernel's event descriptors, so that events can be added to the real
/// ones. Reading never blocks.
template <typename Event>
class EventSource {
 public:
  explicit EventSource(int real) : real_(real) {
    fcntl(real, F_SETFL, fcntl(real, F_GETFL) | O_NONBLOCK);
    for (const int source : {real, bell_.get()}) {
      epoll_event readable{.events = EPOLLIN, .data = {}};
      if (epoll_ctl(either_.get(), EPOLL_CTL_ADD, source, &readable) != 0) std::abort();
    }
  }

  /// Readable while there is an event of either kind.
  [[nodiscard]] int descriptor() const { return either_.get(); }
  [[nodiscard]] int real_descriptor() const { return real_; }

  void add(const Event& event) {
    added_.push_back(event);
    eventfd_write(bell_.get(), 1);
  }

  std::optional<Event> take() {
    if (added_.empty()) return std::nullopt;
    const Event event = added_.front();
    added_.pop_front();
    silence_if_empty();
    return event;
  }

  /// The kernel forgets the unread events of an object that is destroyed.
  void forget(auto matches) {
    if (std::erase_if(added_, matches) > 0) silence_if_empty();
  }

 private:
  void silence_if_empty() {
    eventfd_t rings = 0;
    if (added_.empty()) eventfd_read(bell_.get(), &rings);
  }

  int real_;
  transport::Descriptor either_{epoll_create1(EPOLL_CLOEXEC)};
  transport::Descriptor bell_{eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
  std::deque<Event> added_;
};

}  // namespace rdmarpc::profiles
