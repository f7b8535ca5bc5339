#pragma once

#include <sched.h>

#include <bitset>
#include <optional>
#include <string>
#include <string_view>

namespace rdmarpc::config {

using Cpus = std::bitset<CPU_SETSIZE>;

/// The two values of the key "cpus" that are not lists.
inline constexpr std::string_view kNearCpus = "near";
inline constexpr std::string_view kAllCpus = "all";

/// Reads a list as Linux writes it, such as "0-7,16". Nothing if it is not one.
std::optional<Cpus> parse_cpus(std::string_view list);
/// Says why the key cannot have this value, or nothing.
std::string check_cpus(const std::string& value);

}  // namespace rdmarpc::config
