#pragma once

#include <array>
#include <optional>

#include "proto/iwarp/ddp.h"
#include "proto/iwarp/mpa.h"
#include "transport/stream/read_ahead.h"
#include "transport/stream/stream.h"

namespace rdmarpc::iwarp {

/// Splits a stream into DDP segments, wherever TCP cut it, and receives each payload straight into
/// its place. Only what the read-ahead catches is copied. An idle reader holds no buffer.
class FpduReader {
 public:
  class Target {
   public:
    /// Where the payload goes. `whole` says that the entire FPDU is at hand, in which case an
    /// empty span asks for the payload to be left where it is.
    virtual MutableBytes place(const proto::DdpHeader& header, std::size_t size, bool whole) = 0;
    /// The segment is complete and its CRC is right.
    virtual void on_segment(const proto::DdpHeader& header, Bytes payload) = 0;
    virtual void on_fault(proto::TerminateCause cause) = 0;
    /// Once this is true, nothing more is placed or delivered.
    [[nodiscard]] virtual bool stopped() const = 0;

   protected:
    ~Target() = default;
  };

  FpduReader(transport::Context& context, Target& target) : context_(context), target_(target) {}

  void set_crc(bool crc) { use_crc_ = crc; }
  /// Returns whether any bytes came.
  bool pump(transport::Stream& stream);

  /// Whether an RDMA Write with this key is partly in place.
  [[nodiscard]] bool is_placing(std::uint32_t key) const;
  /// The length field and DDP header of the current FPDU, for a Terminate.
  [[nodiscard]] Bytes current_head() const { return Bytes(head_).first(head_bytes_); }

 private:
  static constexpr std::size_t kMaxHead = proto::kFpduLengthBytes + proto::kUntaggedHeaderBytes;

  /// These consume from `input`, and return false if they need more of it.
  bool parse_head(Bytes& input);
  bool parse_rest(Bytes& input);
  void finish(Bytes trailer);

  transport::Context& context_;
  Target& target_;
  bool use_crc_ = false;
  transport::ReadAhead read_ahead_;

  /// The start of a head or trailer that the last read cut.
  std::array<std::byte, kMaxHead> carry_{};
  std::size_t carry_bytes_ = 0;

  bool in_segment_ = false;
  std::array<std::byte, kMaxHead> head_{};
  std::size_t head_bytes_ = 0;
  proto::DdpHeader header_;
  Bytes payload_;
  MutableBytes unfilled_;
  std::size_t trailer_bytes_ = 0;
  proto::Crc32c crc_;
};

}  // namespace rdmarpc::iwarp
