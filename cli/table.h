#pragma once

#include <fmt/format.h>

#include <string>
#include <vector>

namespace rdmarpc::cli {

using Row = std::vector<std::string>;

/// The first row is the heading. The last column is not padded, so it may hold any width of text.
inline void print_table(const std::vector<Row>& rows) {
  std::vector<std::size_t> widths(rows.front().size());
  for (const Row& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  for (const Row& row : rows) {
    for (std::size_t i = 0; i + 1 < row.size(); ++i) fmt::print("{:<{}}  ", row[i], widths[i]);
    fmt::print("{}\n", row.back());
  }
}

}  // namespace rdmarpc::cli
