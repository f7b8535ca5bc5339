// The test program's procedures, and the file that it reads and writes.
#pragma once

#include <vector>

#include <rdmarpc/procedure.h>
#include <rdmarpc/xdr.h>
#include <test_program.h>

namespace rdmarpc::test_program {

constexpr Procedure test_procedure(std::uint32_t number) {
  return {RDMARPC_TEST, RDMARPC_TEST_V1, number};
}

inline constexpr std::size_t kTestFileBytes = TEST_MAX_DATA + TEST_SLACK;

/// The first `size` bytes of the file. Word n, of 8 big-endian bytes, is (n + 1) times
/// 0x9e3779b97f4a7c15, so no two words are alike and misplaced data shows.
std::vector<std::byte> make_test_file(std::size_t size = kTestFileBytes);

/// Compares all the bytes, or only the first and last 8.
bool same_data(Bytes a, Bytes b, bool check_all);

}  // namespace rdmarpc::test_program
