// A configuration in words, for the log.
#pragma once

#include "config/config.h"

namespace rdmarpc::config {

/// Each exported path's rules, in one line.
std::map<std::string, std::string> describe_exports(const Config& config);

/// A line for each export and each key that differs, of those that a reload can change.
std::vector<std::string> changes_between(const Config& old, const Config& next);

}  // namespace rdmarpc::config
