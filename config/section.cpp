#include "config/section.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <ranges>

#include <rdmarpc/error.h>

#include "proto/text.h"

namespace rdmarpc::config {
namespace {

std::string place_of(const toml::node& node) {
  return fmt::format("{}:{}", *node.source().path, node.source().begin.line);
}

}  // namespace

const toml::node* Section::find(std::string_view key) {
  known_.push_back(key);
  const toml::node* const node = table_->get(key);
  if (node != nullptr) (*places_)[prefix_ + std::string(key)] = place_of(*node);
  return node;
}

void Section::check(std::string_view key, std::string_view why) const {
  if (why.empty()) return;
  const toml::node* const node = table_->get(key);
  throw Exception(
      {ErrorKind::kInvalid, fmt::format("{}: {}: {}", place_of(node != nullptr ? *node : *table_),
                                        in_quotes(prefix_ + std::string(key)), why)});
}

void Section::read(std::string_view key, bool& value) {
  const toml::node* const node = find(key);
  if (node == nullptr) return;
  if (!node->is_boolean()) check(key, "must be true or false, without quotes");
  value = node->ref<bool>();
}

void Section::read(std::string_view key, std::string& value) {
  const toml::node* const node = find(key);
  if (node == nullptr) return;
  if (!node->is_string()) check(key, "must be text in quotes");
  value = node->ref<std::string>();
}

void Section::read(std::string_view key, std::vector<std::string>& value) {
  const toml::node* const node = find(key);
  if (node == nullptr) return;
  const toml::array* const items = node->as_array();
  if (items == nullptr || !items->is_homogeneous<std::string>()) {
    return check(key, R"(must be a list of at least one text, as in ["...", "..."])");
  }
  value.clear();
  for (const toml::node& item : *items) value.push_back(item.ref<std::string>());
}

void Section::read(std::string_view key, std::uint32_t& value, std::uint32_t low,
                   std::uint32_t high) {
  const toml::node* const node = find(key);
  if (node == nullptr) return;
  const std::int64_t number = node->value_exact<std::int64_t>().value_or(-1);
  if (number < low || number > high) {
    check(key, fmt::format("must be a whole number from {} to {}, without quotes", low, high));
  }
  value = static_cast<std::uint32_t>(number);
}

void Section::read_quantity(std::string_view key, std::span<const Unit> units, std::uint64_t& value,
                            std::uint64_t low, std::uint64_t high) {
  const toml::node* const node = find(key);
  if (node == nullptr) return;
  const std::string_view text = node->value_or(std::string_view());
  std::uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  std::string_view name(end, text.end());
  if (name.starts_with(' ')) name.remove_prefix(1);
  const auto unit = std::ranges::find(units, name, &Unit::first);
  if (error == std::errc() && unit != units.end() && number <= high / unit->second &&
      number * unit->second >= low) {
    value = number * unit->second;
    return;
  }
  const auto spelt = [&](std::uint64_t amount) {
    const Unit& best = *std::ranges::find_if(
        units.rbegin(), units.rend(), [&](const Unit& each) { return amount % each.second == 0; });
    return fmt::format("\"{}{}\"", amount / best.second, best.first);
  };
  check(key, fmt::format("must be from {} to {}: a whole number and one of {}, in quotes",
                         spelt(low), spelt(high), fmt::join(units | std::views::keys, ", ")));
}

void Section::read_size(std::string_view key, std::uint64_t& bytes, std::uint64_t low,
                        std::uint64_t high) {
  constexpr auto kUnits =
      std::to_array<Unit>({{"B", 1}, {"KiB", 1 << 10}, {"MiB", 1 << 20}, {"GiB", 1 << 30}});
  read_quantity(key, kUnits, bytes, low, high);
}

void Section::read(std::string_view key, std::chrono::microseconds& time,
                   std::chrono::microseconds low, std::chrono::microseconds high) {
  constexpr auto kUnits =
      std::to_array<Unit>({{"us", 1}, {"ms", 1000}, {"s", 1'000'000}, {"min", 60'000'000}});
  const auto count = [](std::chrono::microseconds given) {
    return static_cast<std::uint64_t>(given.count());
  };
  std::uint64_t value = count(time);
  read_quantity(key, kUnits, value, count(low), count(high));
  time = std::chrono::microseconds(value);
}

std::optional<Section> Section::section(std::string_view key) {
  const toml::node* const node = find(key);
  if (node == nullptr) return std::nullopt;
  if (!node->is_table()) check(key, fmt::format("must be a table that starts with [{}]", key));
  return Section(*node->as_table(), fmt::format("{}{}.", prefix_, key), *places_);
}

std::optional<std::size_t> Section::choose(std::string_view key,
                                           std::span<const std::string_view> choices) {
  const toml::node* const node = find(key);
  if (node == nullptr) return std::nullopt;
  const auto found = std::ranges::find(choices, node->value_or(std::string_view()));
  if (found == choices.end())
    check(key, fmt::format("must be \"{}\"", fmt::join(choices, "\" or \"")));
  return found - choices.begin();
}

std::vector<Section> Section::sections(std::string_view key) {
  const toml::node* const node = find(key);
  if (node == nullptr) return {};
  if (!node->is_array_of_tables()) check(key, fmt::format("each must start with [[{}]]", key));
  std::vector<Section> all;
  for (const toml::node& item : *node->as_array()) {
    all.emplace_back(*item.as_table(), fmt::format("{}{}.", prefix_, key), *places_);
  }
  return all;
}

void Section::finish() const {
  for (const auto& [key, node] : *table_) {
    if (std::ranges::count(known_, key.str()) > 0) continue;
    check(key, fmt::format("there is no such key; the keys here are {}", fmt::join(known_, ", ")));
  }
}

}  // namespace rdmarpc::config
