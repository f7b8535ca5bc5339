#include "config/paths.h"

#include <unistd.h>

#include <cstdlib>

namespace rdmarpc::config {
namespace {

std::string environment(const char* name) {
  const char* const value = secure_getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace

std::string default_state_dir() {
  if (std::string given = environment("STATE_DIRECTORY"); !given.empty()) return given;
  if (geteuid() == 0) return "/var/lib/rdmarpc";
  if (const std::string base = environment("XDG_STATE_HOME"); !base.empty()) {
    return base + "/rdmarpc";
  }
  const std::string home = environment("HOME");
  return home.empty() ? home : home + "/.local/state/rdmarpc";
}

std::string default_admin_socket() {
  if (const std::string given = environment("RUNTIME_DIRECTORY"); !given.empty())
    return given + "/admin.sock";
  if (geteuid() == 0) return kSystemAdminSocket;
  const std::string base = environment("XDG_RUNTIME_DIR");
  const std::string folder = base.empty() ? default_state_dir() : base + "/rdmarpc";
  return folder.empty() ? folder : folder + "/admin.sock";
}

}  // namespace rdmarpc::config
