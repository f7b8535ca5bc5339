#include "transport/verbs/handles.h"

#include <fcntl.h>
#include <fmt/core.h>

#include "transport/loop/descriptor.h"
#include "transport/loop/process.h"

namespace rdmarpc::verbs {

Error failure(ErrorKind kind, std::string_view action) {
  return {kind, fmt::format("cannot {}: {}", action, transport::errno_text())};
}

void make_nonblocking(int fd) { fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK); }

bool rdmacm_is_inherited() {
  static const transport::Process kFirstUser;
  return kFirstUser.is_inherited();
}

}  // namespace rdmarpc::verbs
