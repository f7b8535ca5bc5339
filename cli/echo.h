#pragma once

#include "cli/command.h"

namespace rdmarpc::cli {

struct EchoOptions {
  Target target{};
  std::string input{};
  std::string output{};
};

/// Streams a file to the server and back, and compares every byte.
void echo(const EchoOptions& options);

}  // namespace rdmarpc::cli
