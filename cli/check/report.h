// What `rdmarpc check` prints.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "check/check.h"

namespace rdmarpc::cli {

/// One line, at once.
void print_outcome(const check::Outcome& outcome);

/// What --json prints, with an empty "bench".
nlohmann::ordered_json make_report(const std::string& url, const check::Summary& summary,
                                   const std::vector<check::Outcome>& outcomes);
/// All of a report but its outcomes, as text.
void print_ending(const nlohmann::ordered_json& report);

}  // namespace rdmarpc::cli
