// Bytes that a check owns. Nothing here is on a fast path, so messages are plain vectors.
#pragma once

#include <vector>

#include "proto/bytes.h"

namespace rdmarpc::check {

using Data = std::vector<std::byte>;

inline Data to_data(Bytes bytes) { return {bytes.begin(), bytes.end()}; }

/// An XdrWriter with memory of its own.
class DataWriter final : public XdrWriter {
 public:
  [[nodiscard]] Data data() const { return to_data(written()); }

 private:
  MutableBytes grow(std::size_t size) override {
    memory_.resize(2 * size);
    return memory_;
  }

  Data memory_;
};

}  // namespace rdmarpc::check
