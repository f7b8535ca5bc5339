// Test data, made without the code under test.
#pragma once

#include <initializer_list>
#include <ostream>
#include <string>
#include <vector>

#include <rdmarpc/error.h>
#include <rdmarpc/xdr.h>

#include "tests/support/catch.h"

namespace rdmarpc::test {

/// Bytes that compare, join and print.
struct Data : std::vector<std::byte> {
  using vector::vector;
  Data(Bytes bytes) : vector(bytes.begin(), bytes.end()) {}
  Data(MutableBytes bytes) : Data(Bytes(bytes)) {}
  Data(const std::vector<std::byte>& bytes) : vector(bytes) {}
  [[nodiscard]] Data part(std::size_t offset, std::size_t size = std::dynamic_extent) const;
};

Data operator+(Data front, const Data& back);
std::ostream& operator<<(std::ostream& out, const Data& data);

/// Spaces are ignored.
Data hex(std::string_view digits);
Data text(std::string_view characters);
Data words(std::initializer_list<std::uint64_t> values);
/// The same for the same seed, and with no zero byte, so that a pad cannot pass for it.
Data noise(std::size_t size, std::uint32_t seed = 1);
/// With its length and pad.
Data opaque(const Data& content);
std::uint32_t word_at(const Data& data, std::size_t index);

template <typename T>
T must(Result<T> result) {
  if (!result) FAIL(result.error().message);
  return *std::move(result);
}

template <typename T>
T must(std::optional<T> value) {
  if (!value) throw std::logic_error("a value is missing");
  return *std::move(value);
}

template <typename T>
Error error_of(const Result<T>& result) {
  REQUIRE_FALSE(static_cast<bool>(result));
  return result.error();
}

}  // namespace rdmarpc::test
