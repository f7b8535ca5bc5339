#include "config/config.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "proto/url.h"

namespace rdmarpc::config {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kMaxMountPath = 1024;

std::string environment(const char* name) {
  const char* const value = secure_getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace

std::vector<Network> loopback() {
  return {Network::parse("127.0.0.0/8").value(), Network::parse("::1").value()};
}

std::string check_listener(const std::string& url) {
  const Result<proto::Url> parsed = proto::parse_url(url);
  return parsed ? std::string() : parsed.error().message;
}

std::string add_export(Config& config, Export share) {
  const auto refuse = [given = share.path](std::string_view why) {
    return fmt::format("cannot export {:?}: {}", given, why);
  };
  if (share.path.find('\0') != std::string::npos) return refuse("its name has a NUL");
  std::error_code error;
  const fs::path given = fs::absolute(share.path, error);
  if (!error && !fs::is_directory(given, error) && !error) return refuse("it is not a directory");
  if (error) return refuse(error.message());
  // After a symbolic link, ".." does not lead where its spelling says.
  fs::path path = given.lexically_normal();
  if (!fs::equivalent(path, given, error)) path = fs::canonical(given);
  share.path = path.has_filename() ? path : path.parent_path();
  if (share.path.size() > kMaxMountPath) return refuse("MOUNT takes paths of up to 1,024 bytes");
  if (std::ranges::count(config.exports, share.path, &Export::path) > 0) {
    return refuse("it is exported twice");
  }
  config.exports.push_back(std::move(share));
  return {};
}

std::string default_state_dir() {
  if (std::string given = environment("STATE_DIRECTORY"); !given.empty()) return given;
  if (geteuid() == 0) return "/var/lib/rdmarpc";
  if (const std::string base = environment("XDG_STATE_HOME"); !base.empty()) {
    return base + "/rdmarpc";
  }
  const std::string home = environment("HOME");
  return home.empty() ? home : home + "/.local/state/rdmarpc";
}

}  // namespace rdmarpc::config
