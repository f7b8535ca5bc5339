#pragma once

#include "cli/command.h"
#include "daemon/test_program/test_file.h"

namespace rdmarpc::cli {

struct PingOptions {
  Target target{};
  Procedure procedure = test_program::test_procedure(TEST_NULL);
  bool finds_versions = false;  ///< If so, the version in `procedure` is only the preferred one.
  std::uint32_t count = 1;
  bool json = false;
};

/// Calls procedure 0, and prints what the connection negotiated.
void ping(const PingOptions& options);

}  // namespace rdmarpc::cli
