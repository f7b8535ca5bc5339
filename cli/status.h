#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace rdmarpc::cli {

struct StatusOptions {
  std::string admin_socket;
  std::optional<std::uint64_t> drop;
  std::optional<std::uint32_t> expire;
  bool files = false;
  double timeout_s = 10;
  bool json = false;
};

void status(const StatusOptions& options);

}  // namespace rdmarpc::cli
