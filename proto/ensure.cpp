#include "proto/ensure.h"

#include <fmt/core.h>

#include <stdexcept>

namespace rdmarpc {

void invariant_failed(std::source_location where) {
  // Ends the process through std::terminate, so that the host's handler reports it.
  try {
    throw std::logic_error(
        fmt::format("rdmarpc: invariant failed at {}:{}", where.file_name(), where.line()));
  } catch (const std::logic_error&) {
    std::terminate();
  }
}

}  // namespace rdmarpc
