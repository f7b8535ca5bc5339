#pragma once

#include <toml++/toml.h>

#include <chrono>
#include <span>
#include <string>
#include <vector>

#include "config/config.h"

namespace rdmarpc::config {

/// Reads the keys of one TOML table. A key that is absent leaves its value as it was. Each
/// function throws rdmarpc::Exception, with the file, line and key, and what would be right.
class Section {
 public:
  Section(const toml::table& table, std::string prefix, Places& places)
      : table_(&table), prefix_(std::move(prefix)), places_(&places) {}

  void read(std::string_view key, bool& value);
  void read(std::string_view key, std::string& value);
  void read(std::string_view key, std::vector<std::string>& value);
  void read(std::string_view key, std::uint32_t& value, std::uint32_t low, std::uint32_t high);
  /// Text with a unit, such as "512MiB" or "30s".
  void read_size(std::string_view key, std::uint64_t& bytes, std::uint64_t low, std::uint64_t high);
  void read(std::string_view key, std::chrono::microseconds& time, std::chrono::microseconds low,
            std::chrono::microseconds high);
  /// For a key that takes true or false, or else a text.
  [[nodiscard]] bool has_text(std::string_view key) const { return (*table_)[key].is_string(); }
  /// Returns the index of the choice that was made.
  std::optional<std::size_t> choose(std::string_view key,
                                    std::span<const std::string_view> choices);
  /// The table written as [key].
  std::optional<Section> section(std::string_view key);
  /// The tables written as [[key]].
  std::vector<Section> sections(std::string_view key);

  /// Refuses any key that nothing has asked for.
  void finish() const;
  /// Does nothing if `why` is empty.
  void check(std::string_view key, std::string_view why) const;

 private:
  using Unit = std::pair<std::string_view, std::uint64_t>;
  const toml::node* find(std::string_view key);
  /// `units` ascend.
  void read_quantity(std::string_view key, std::span<const Unit> units, std::uint64_t& value,
                     std::uint64_t low, std::uint64_t high);

  const toml::table* table_;
  std::string prefix_;
  Places* places_;
  std::vector<std::string_view> known_;
};

}  // namespace rdmarpc::config
