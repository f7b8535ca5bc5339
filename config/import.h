#pragma once

#include <ostream>
#include <string>
#include <vector>

namespace rdmarpc::config {

/// Prints the rules of exports(5) files as [[export]] tables, and names what it cannot carry over.
/// Throws Exception, and has then printed nothing.
void import_exports(const std::vector<std::string>& files, std::ostream& toml,
                    std::ostream& warnings);

}  // namespace rdmarpc::config
