#pragma once

#include "cli/command.h"

namespace rdmarpc::cli {

struct CallOptions {
  Target target{};
  Procedure procedure{};
  std::vector<std::string> hex{};
  std::string input{};   ///< Has the arguments, if it is not empty.
  std::string output{};  ///< Gets the results, likewise.
  std::size_t max_reply = 65536;
  bool auth_sys = false;
  bool json = false;
};

/// Calls any procedure, with arguments and results as XDR's bytes.
void call_procedure(const CallOptions& options);

}  // namespace rdmarpc::cli
