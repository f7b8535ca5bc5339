#pragma once

#include <array>
#include <optional>

#include "transport/iwarp/fpdu_reader.h"
#include "transport/iwarp/key_table.h"
#include "transport/iwarp/sender.h"

namespace rdmarpc::iwarp {

/// RDMAP's inbound half. It checks each segment as an adapter would (RFC 5041, 7.1) before a byte
/// of it is placed.
class Receiver final : FpduReader::Target {
 public:
  class Owner {
   public:
    virtual void on_send(Bytes message, std::optional<std::uint32_t> invalidate) = 0;
    virtual void on_read_done(transport::WorkId id) = 0;
    virtual void on_terminate(proto::TerminateCause cause) = 0;
    /// The peer broke a rule. `read_request` is the offending body, or empty.
    virtual void on_violation(proto::TerminateCause cause, Bytes read_request) = 0;
    [[nodiscard]] virtual bool stopped() const = 0;

   protected:
    ~Owner() = default;
  };

  Receiver(transport::Context& context, const transport::QueuePairOptions& options, KeyTable& keys,
           Sender& sender, Owner& owner);

  void configure(bool crc, std::uint32_t ird);
  /// Receives are only counted. A buffer is taken if a Send arrives in pieces.
  void add_receives(std::uint32_t count) { receives_ += count; }
  [[nodiscard]] std::uint64_t all_response_bytes() const { return all_response_bytes_; }
  FpduReader& reader() { return reader_; }
  [[nodiscard]] bool has_received() const { return has_received_; }

 private:
  /// The message that is arriving on one untagged queue.
  struct Inbound {
    std::uint32_t msn = 1;
    std::size_t size = 0;
    transport::Buffer buffer;
  };

  MutableBytes place(const proto::DdpHeader& header, std::size_t size, bool whole) override;
  void on_segment(const proto::DdpHeader& header, Bytes payload) override;
  void on_fault(proto::TerminateCause cause) override { owner_.on_violation(cause, {}); }
  [[nodiscard]] bool stopped() const override { return owner_.stopped(); }

  MutableBytes refuse(proto::TerminateCause cause);
  MutableBytes place_write(const proto::DdpHeader& header, std::size_t size);
  MutableBytes place_response(const proto::DdpHeader& header, std::size_t size);
  MutableBytes place_untagged(const proto::DdpHeader& header, std::size_t size, bool whole);
  void on_message(const proto::DdpHeader& header, Bytes message);
  void on_read_request(Bytes body);

  transport::BufferPool& pool_;
  KeyTable& keys_;
  Sender& sender_;
  Owner& owner_;
  FpduReader reader_;
  std::uint32_t receives_;
  std::uint32_t receive_bytes_;
  std::uint32_t ird_ = 0;
  std::array<Inbound, 3> queues_;
  std::size_t response_bytes_ = 0;  ///< Of the oldest outstanding Read.
  std::uint64_t all_response_bytes_ = 0;
  bool has_received_ = false;
};

}  // namespace rdmarpc::iwarp
