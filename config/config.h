#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

namespace rdmarpc::config {

/// The daemon's validated configuration.
struct Config {
  std::vector<std::string> listen{"iwarp://127.0.0.1:20049"};
  std::uint32_t credits = 128;
  std::uint32_t poll_us = 0;
  std::string log_level = "info";
};

/// The flags asked for help or were wrong, and that has been printed.
struct Exit {
  int code = 0;
};

std::variant<Config, Exit> parse_flags(int argc, const char* const* argv);

}  // namespace rdmarpc::config
