#pragma once

#include <endian.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>
#include <utility>

#include <rdmarpc/export.h>

namespace rdmarpc {

using Bytes = std::span<const std::byte>;
using MutableBytes = std::span<std::byte>;

/// The size of an XDR item with its pad.
constexpr std::uint64_t xdr_padded(std::uint64_t size) { return (size + 3) & ~std::uint64_t{3}; }

/// Decodes XDR (RFC 4506) from bytes that it borrows. Failure is sticky and yields zeros, so read a
/// whole structure and test ok() once before using it. For one thread at a time.
class XdrReader {
 public:
  XdrReader() = default;
  explicit XdrReader(Bytes input) : rest_(input) {}

  [[nodiscard]] bool ok() const { return ok_; }
  [[nodiscard]] Bytes rest() const { return rest_; }
  /// Fails the reader unless `condition` holds.
  bool require(bool condition) { return ok_ = ok_ && condition; }

  std::uint32_t u32() { return be32toh(load<std::uint32_t>()); }
  std::uint64_t u64() { return be64toh(load<std::uint64_t>()); }
  /// Several words, for the price of one.
  template <std::size_t kCount>
  std::array<std::uint32_t, kCount> words() {
    auto values = load<std::array<std::uint32_t, kCount>>();
    for (std::uint32_t& value : values) value = be32toh(value);
    return values;
  }
  bool boolean() { return count(1) != 0; }
  /// An array length, or 0 after a failure. There is no form without a limit.
  std::uint32_t count(std::uint64_t limit) {
    const std::uint32_t claimed = u32();
    return require(claimed <= limit) ? claimed : 0;
  }
  /// A fixed-length opaque.
  Bytes fixed(std::size_t size) {
    if (!require(size <= rest_.size() && xdr_padded(size) <= rest_.size())) return {};
    return std::exchange(rest_, rest_.subspan(xdr_padded(size))).first(size);
  }
  Bytes opaque(std::uint64_t limit) { return fixed(count(limit)); }
  std::string_view string(std::uint64_t limit) {
    const Bytes text = opaque(limit);
    return {reinterpret_cast<const char*>(text.data()), text.size()};
  }

 private:
  template <typename T>
  T load() {
    T value{};
    if (!require(rest_.size() >= sizeof value)) return value;
    std::memcpy(&value, rest_.data(), sizeof value);
    rest_ = rest_.subspan(sizeof value);
    return value;
  }

  Bytes rest_;
  bool ok_ = true;
};

/// Encodes XDR into memory that it borrows. Failure is sticky. For one thread at a time.
class RDMARPC_API XdrWriter {
 public:
  XdrWriter() = default;
  explicit XdrWriter(MutableBytes output) : output_(output) {}
  XdrWriter(const XdrWriter&) = delete;
  XdrWriter& operator=(const XdrWriter&) = delete;
  virtual ~XdrWriter() = default;

  [[nodiscard]] bool ok() const { return ok_; }
  [[nodiscard]] Bytes written() const { return output_.first(size_); }
  /// Fails the writer unless `condition` holds.
  bool require(bool condition) { return ok_ = ok_ && condition; }

  void u32(std::uint32_t value) { store(htobe32(value)); }
  void u64(std::uint64_t value) { store(htobe64(value)); }
  /// Several words, for the price of one.
  template <typename... Words>
  void words(Words... values) {
    const std::size_t start = size_;
    if (!reserve(4 * sizeof...(values))) return;
    size_ += 4 * sizeof...(values);
    std::byte* to = output_.data() + start;
    const auto put = [&](std::uint32_t word) { std::memcpy(std::exchange(to, to + 4), &word, 4); };
    (put(htobe32(static_cast<std::uint32_t>(values))), ...);
  }
  void boolean(bool value) { u32(value ? 1 : 0); }
  /// A fixed-length opaque that the caller fills in, before writing more. Empty after a failure.
  MutableBytes extend(std::size_t size) {
    if (size == 0 || !require(size <= UINT32_MAX) || !reserve(xdr_padded(size))) return {};
    const MutableBytes padded = output_.subspan(size_, xdr_padded(size));
    size_ += padded.size();
    std::memset(padded.last(4).data(), 0, 4);
    return padded.first(size);
  }
  /// A fixed-length opaque.
  void fixed(Bytes data) {
    const MutableBytes space = extend(data.size());
    if (!space.empty()) std::memcpy(space.data(), data.data(), data.size());
  }
  void opaque(Bytes data) {
    if (!require(data.size() <= UINT32_MAX)) return;
    u32(static_cast<std::uint32_t>(data.size()));
    fixed(data);
  }
  void string(std::string_view text) { opaque(std::as_bytes(std::span(text))); }

 protected:
  /// Returns memory of at least `size` bytes that starts with written(), or less to fail.
  virtual MutableBytes grow(std::size_t /*size*/) { return output_; }
  void restart(MutableBytes output) {
    output_ = output;
    size_ = 0;
    ok_ = true;
  }

 private:
  bool reserve(std::size_t more) {
    if (ok_ && output_.size() - size_ < more) output_ = grow(size_ + more);
    return require(output_.size() - size_ >= more);
  }
  template <typename T>
  void store(T value) {
    if (!reserve(sizeof value)) return;
    std::memcpy(output_.data() + size_, &value, sizeof value);
    size_ += sizeof value;
  }

  MutableBytes output_;
  std::size_t size_ = 0;
  bool ok_ = true;
};

/// Encodes a call's arguments or a handler's results. For one thread at a time.
class RDMARPC_API Encoder : public XdrWriter {
 public:
  /// A variable-length opaque that may travel by RDMA, gathered from `pieces`. The bytes are not
  /// copied: they must stay valid and unchanged until the call completes or the reply has gone.
  virtual void bulk_pieces(std::span<const Bytes> pieces) = 0;
  void bulk(Bytes data) { bulk_pieces({&data, 1}); }
};

}  // namespace rdmarpc
