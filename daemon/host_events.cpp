#include "daemon/host_events.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/signalfd.h>

#include <array>
#include <csignal>

namespace rdmarpc {

HostEvents::HostEvents() : mounts_(open("/proc/self/mounts", O_RDONLY | O_CLOEXEC)) {
  sigset_t hang_up;
  sigemptyset(&hang_up);
  sigaddset(&hang_up, SIGHUP);
  hang_ups_ = transport::Descriptor(signalfd(-1, &hang_up, SFD_CLOEXEC | SFD_NONBLOCK));
  if (!hang_ups_) throw std::system_error(errno, std::system_category(), "cannot wait for signals");
}

bool HostEvents::wait(bool ticks) const {
  std::array sources{pollfd{hang_ups_.get(), POLLIN, 0}, pollfd{mounts_.get(), POLLPRI, 0}};
  poll(sources.data(), sources.size(), ticks ? 1000 : -1);
  signalfd_siginfo signal{};
  return read(hang_ups_.get(), &signal, sizeof signal) > 0;
}

}  // namespace rdmarpc
