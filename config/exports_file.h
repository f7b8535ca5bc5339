// The syntax of exports(5).
#pragma once

#include <string>
#include <vector>

namespace rdmarpc::config {

/// One client of one path.
struct ExportsEntry {
  std::string place;  ///< FILE:LINE.
  std::string path;
  std::string client;                ///< Empty if none is named, which means every host.
  std::vector<std::string> options;  ///< The line's defaults come first.
};

/// Throws Exception, with the file and the line.
std::vector<ExportsEntry> read_exports_file(const std::string& path);

}  // namespace rdmarpc::config
