#include "daemon/test_program/test_file.h"

#include "proto/bytes.h"

namespace rdmarpc::test_program {

std::vector<std::byte> make_test_file(std::size_t size) {
  std::vector<std::byte> file((size + 7) / 8 * 8);
  for (std::size_t word = 0; word < file.size() / 8; ++word) {
    store_be(file, 8 * word, std::uint64_t{word + 1} * 0x9e3779b97f4a7c15);
  }
  file.resize(size);
  return file;
}

bool same_data(Bytes a, Bytes b, bool check_all) {
  if (a.size() != b.size()) return false;
  if (check_all || a.size() <= 16)
    return a.empty() || std::memcmp(a.data(), b.data(), a.size()) == 0;
  return same_data(a.first(8), b.first(8), true) && same_data(a.last(8), b.last(8), true);
}

}  // namespace rdmarpc::test_program
