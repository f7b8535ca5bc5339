#include "config/cpus.h"

#include <charconv>
#include <ranges>

namespace rdmarpc::config {
namespace {

std::optional<std::size_t> parse_cpu(std::string_view text) {
  while (text.starts_with(' ')) text.remove_prefix(1);
  std::size_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || end != text.end() || number >= Cpus().size()) return std::nullopt;
  return number;
}

}  // namespace

std::optional<Cpus> parse_cpus(std::string_view list) {
  Cpus cpus;
  for (const auto part : std::views::split(list, ',')) {
    const std::string_view range(part.begin(), part.end());
    const std::size_t dash = range.find('-');
    const std::optional<std::size_t> first = parse_cpu(range.substr(0, dash));
    const std::optional<std::size_t> last =
        dash == std::string_view::npos ? first : parse_cpu(range.substr(dash + 1));
    if (!first || !last || *first > *last) return std::nullopt;
    for (std::size_t cpu = *first; cpu <= *last; ++cpu) cpus.set(cpu);
  }
  return cpus.any() ? std::optional(cpus) : std::nullopt;
}

std::string check_cpus(const std::string& value) {
  if (value == kNearCpus || value == kAllCpus || parse_cpus(value)) return {};
  return R"(must be "near", "all", or a list of processors below 1024, as in "0-7,16")";
}

}  // namespace rdmarpc::config
