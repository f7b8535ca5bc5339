#pragma once

#include <vector>

#include "transport/stream/stream.h"

namespace rdmarpc::transport {

/// The bytes of many messages, gathered for one system call. Headers and small payloads are copied
/// side by side; large payloads are sent from where they lie. For the loop's thread.
class SendBatch {
 public:
  /// Up to this size a copy is cheaper than one more piece in the system call.
  static constexpr std::size_t kCopyLimit = 1024;
  static constexpr std::size_t kMaxReserve = 16 * kKiB;

  explicit SendBatch(BufferPool& pool) : pool_(pool) {}

  [[nodiscard]] bool empty() const { return appended_ == written_; }
  /// Worth sending now: more would push the first bytes out of the cache.
  [[nodiscard]] bool full() const;
  /// Positions in the stream. Memory is free once written() has passed its end.
  [[nodiscard]] std::uint64_t appended() const { return appended_; }
  [[nodiscard]] std::uint64_t written() const { return written_; }

  /// Appends `size` bytes for the caller to fill in.
  MutableBytes reserve(std::size_t size);
  void append(Bytes bytes);
  /// Returns whether everything has gone.
  bool write(Stream& stream);
  /// Copies what is still unsent, so that no borrowed memory is needed any more.
  void detach();

 private:
  void add_piece(Bytes bytes);

  BufferPool& pool_;
  std::vector<iovec> pieces_;
  std::size_t next_piece_ = 0;
  std::vector<Buffer> staging_;
  MutableBytes room_;
  std::uint64_t appended_ = 0;
  std::uint64_t written_ = 0;
};

}  // namespace rdmarpc::transport
