#pragma once

#include <string>

namespace rdmarpc::config {

/// A whole file that a person has written. Throws Exception.
std::string text_of(const std::string& path);

}  // namespace rdmarpc::config
