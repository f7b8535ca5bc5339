#pragma once

#include <boost/container/small_vector.hpp>
#include <memory_resource>

#include "nfs/server/v4/values.h"

namespace rdmarpc::nfs::v4 {

/// A COMPOUND's operations, up to the first that does not decode. They point into the call.
class Arguments {
 public:
  explicit Arguments(XdrReader in);
  Arguments(const Arguments&) = delete;
  Arguments& operator=(const Arguments&) = delete;
  ~Arguments() = default;

  /// If not, nothing else is valid.
  [[nodiscard]] bool has_head() const { return has_head_; }
  [[nodiscard]] const COMPOUND4args& head() const { return head_; }
  [[nodiscard]] bool has_known_minor_version() const {
    return head_.minorversion == 1 || head_.minorversion == 2;
  }
  [[nodiscard]] std::span<const nfs_argop4> operations() const {
    return {operations_.data(), operations_.size()};
  }
  /// It is also there for the operation that has not decoded, if that has one.
  [[nodiscard]] std::uint32_t number_at(std::size_t index) const {
    return index < operations_.size() ? operations_[index].argop : undecoded_number_;
  }
  /// Null unless the first operation is a SEQUENCE.
  [[nodiscard]] const SEQUENCE4args* sequence() const;
  /// That of the first PUTFH, or nothing.
  [[nodiscard]] Bytes first_handle() const;
  [[nodiscard]] bool copies_from_another_server() const;
  [[nodiscard]] std::size_t bytes() const { return bytes_; }
  /// The most data that the results can have.
  [[nodiscard]] std::uint64_t result_bytes() const;

  // For xdr::Reader.
  MutableBytes allocate(std::size_t bytes) {
    return {static_cast<std::byte*>(memory_.allocate(bytes)), bytes};
  }

 private:
  std::array<std::byte, 256> first_memory_;
  std::pmr::monotonic_buffer_resource memory_{first_memory_.data(), first_memory_.size()};
  std::size_t bytes_;
  bool has_head_ = false;
  COMPOUND4args head_{};
  boost::container::small_vector<nfs_argop4, 4> operations_;
  std::uint32_t undecoded_number_ = OP_ILLEGAL;
};

}  // namespace rdmarpc::nfs::v4
