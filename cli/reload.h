#pragma once

#include <string>

namespace rdmarpc::cli {

struct ReloadOptions {
  std::string admin_socket;
  double timeout_s = 30;
};

void reload(const ReloadOptions& options);

}  // namespace rdmarpc::cli
