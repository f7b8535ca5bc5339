#pragma once

#include "rpc/channel/reverse/wire.h"
#include "rpc/channel/tcp/record_stream.h"
#include "transport/loop/fifo.h"

namespace rdmarpc::channel {

/// The reverse direction on TCP. Its records go ahead of forward ones that are still queued.
class ReverseRecords final : public ReverseWire {
 public:
  /// `stream` may be made after it. `on_awaiting` is scheduled when awaited() changes.
  ReverseRecords(transport::BufferPool& pool, RecordStream& stream, std::uint32_t credits,
                 transport::Task* on_awaiting = nullptr);

  [[nodiscard]] bool is_open() const override { return !stream_.closed(); }
  void close(Error why) override { stream_.close(std::move(why)); }
  void send(std::uint32_t xid, const OutboundMessage& message) override;
  void refuse(std::uint32_t xid) override;
  void await(Awaited what) override;

  // For the forward channel.
  [[nodiscard]] Awaited awaited() const { return awaited_; }
  void on_record(std::uint32_t xid, Bytes record) const { deliver({.xid = xid, .rpc = record}); }
  void on_drained() {
    if (!records_.empty()) exchange_batch();
  }

 private:
  void exchange_batch();

  transport::BufferPool& pool_;
  RecordStream& stream_;
  transport::Task* on_awaiting_;
  transport::Fifo<transport::Buffer> records_;
  std::size_t in_batch_ = 0;  ///< So many of the first records.
  Awaited awaited_ = Awaited::kNothing;
};

}  // namespace rdmarpc::channel
