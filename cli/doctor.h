#pragma once

#include <string>

namespace rdmarpc::cli {

struct DoctorOptions {
  std::string admin_socket;
  bool json = false;
};

/// Throws Failure after its report, if that has a problem.
void doctor(const DoctorOptions& options);

}  // namespace rdmarpc::cli
