#include "transport/verbs/handles.h"

#include <fcntl.h>
#include <fmt/core.h>

#include "transport/loop/descriptor.h"

namespace rdmarpc::verbs {

Error failure(ErrorKind kind, std::string_view action) {
  return {kind, fmt::format("cannot {}: {}", action, transport::errno_text())};
}

void make_nonblocking(int fd) { fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK); }

}  // namespace rdmarpc::verbs
