#include "tests/support/data.h"

#include <fmt/core.h>

#include <random>

namespace rdmarpc::test {

Data Data::part(std::size_t offset, std::size_t size) const {
  if (offset + (size == std::dynamic_extent ? 0 : size) > this->size()) {
    throw std::out_of_range("the data is too short");
  }
  return Bytes(*this).subspan(offset, size);
}

Data operator+(Data front, const Data& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

std::ostream& operator<<(std::ostream& out, const Data& data) {
  out << data.size() << " bytes:";
  for (std::size_t i = 0; i < std::min<std::size_t>(data.size(), 200); ++i) {
    out << fmt::format("{}{:02x}", i % 4 == 0 ? " " : "", std::to_integer<int>(data[i]));
  }
  return out;
}

Data hex(std::string_view digits) {
  std::string packed(digits);
  std::erase(packed, ' ');
  Data data;
  for (std::size_t i = 0; i < packed.size(); i += 2) {
    data.push_back(static_cast<std::byte>(std::stoi(packed.substr(i, 2), nullptr, 16)));
  }
  return data;
}

Data text(std::string_view characters) { return std::as_bytes(std::span(characters)); }

Data words(std::initializer_list<std::uint64_t> values) {
  Data data;
  for (const std::uint64_t value : values) {
    for (const int shift : {24, 16, 8, 0}) data.push_back(static_cast<std::byte>(value >> shift));
  }
  return data;
}

Data noise(std::size_t size, std::uint32_t seed) {
  // Whole blocks are copied, since this runs unoptimised and under emulation too.
  std::minstd_rand random(seed + 1);
  Data block(std::min<std::size_t>(size, 4099));
  for (std::byte& byte : block) byte = static_cast<std::byte>(1 + random() % 255);
  Data data;
  while (data.size() < size) data.insert(data.end(), block.begin(), block.end());
  data.resize(size);
  return data;
}

Data opaque(const Data& content) {
  return words({content.size()}) + content + Data((4 - content.size() % 4) % 4);
}

std::uint32_t word_at(const Data& data, std::size_t index) {
  std::uint32_t value = 0;
  for (const std::byte byte : data.part(4 * index, 4)) {
    value = value << 8 | std::to_integer<std::uint32_t>(byte);
  }
  return value;
}

}  // namespace rdmarpc::test
