#pragma once

#include <optional>

#include "transport/iwarp/fpdu_writer.h"
#include "transport/iwarp/key_table.h"
#include "transport/loop/fifo.h"

namespace rdmarpc::iwarp {

/// RDMAP's outbound half: the send queue, and the Responses to the peer's Reads.
class Sender {
 public:
  /// A Read of ours whose Response has not ended. Its sink's offsets count from 0.
  struct OutstandingRead {
    transport::WorkId id = 0;
    std::uint32_t sink_stag = 0;
    MutableBytes sink;
  };

  Sender(transport::Context& context, KeyTable& keys)
      : counters_(context.counters), keys_(keys), batch_(*context.pool) {}

  void configure(bool crc, bool markers, std::uint32_t ord);
  transport::SendBatch& batch() { return batch_; }

  /// `id` is given for the last request of a chain.
  void queue(const transport::WorkRequest& request, std::optional<transport::WorkId> id);
  /// `source` has been checked.
  void queue_response(const proto::ReadRequest& request, Bytes source);
  /// The peer's Reads that are not yet answered in full.
  [[nodiscard]] std::size_t responses() const { return responses_.size(); }
  /// While they are held, other work passes them.
  void hold_responses(bool hold) { holds_responses_ = hold; }
  transport::Fifo<OutstandingRead>& reads() { return reads_; }

  /// Frames what may go now, until the batch is full.
  void fill();
  [[nodiscard]] bool has_work() const { return can_respond() || can_start_work(); }
  /// A chain whose bytes have all been written.
  std::optional<transport::WorkId> take_completion();
  void frame_terminate(Bytes body);

 private:
  struct Work {
    transport::WorkRequest request;
    std::optional<transport::WorkId> id;
  };
  struct Response {
    proto::ReadRequest request;
    Bytes source;
  };
  struct Framed {
    transport::WorkId id = 0;
    std::uint64_t end = 0;
  };
  enum class Source : std::uint8_t { kNone, kQueue, kResponse };

  [[nodiscard]] bool can_respond() const { return !responses_.empty() && !holds_responses_; }
  [[nodiscard]] bool can_start_work() const;
  void start_message();
  void frame_read_request(const Work& work);
  void frame_segment();
  void end_message();

  TransportCounters& counters_;
  KeyTable& keys_;
  transport::SendBatch batch_;
  FpduWriter writer_{batch_};
  std::uint32_t ord_ = 0;

  transport::Fifo<Work> queue_;
  transport::Fifo<Response> responses_;
  transport::Fifo<OutstandingRead> reads_;
  transport::Fifo<Framed> framed_;
  std::uint32_t send_msn_ = 0;
  std::uint32_t read_msn_ = 0;

  /// One message is finished before the next starts: siw cannot take tagged ones interleaved.
  Source current_ = Source::kNone;
  proto::DdpHeader header_;
  Bytes rest_;
  bool responses_turn_ = false;
  bool holds_responses_ = false;
};

}  // namespace rdmarpc::iwarp
