#pragma once

#include <optional>

#include "proto/iwarp/ddp.h"
#include "proto/iwarp/mpa.h"
#include "transport/stream/send_batch.h"

namespace rdmarpc::iwarp {

/// Frames DDP segments into a batch.
class FpduWriter {
 public:
  explicit FpduWriter(transport::SendBatch& batch) : batch_(batch) {}

  void configure(bool crc, bool markers);
  [[nodiscard]] std::size_t max_payload() const;
  /// Returns whether the payload was copied. If not, the batch borrows it.
  bool write(const proto::DdpHeader& header, Bytes payload);

 private:
  void encode_whole(MutableBytes fpdu, const proto::DdpHeader& header, Bytes payload) const;

  transport::SendBatch& batch_;
  bool crc_ = false;
  std::optional<proto::MarkerWriter> markers_;
};

}  // namespace rdmarpc::iwarp
