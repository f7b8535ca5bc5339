#include "transport/iwarp/receiver.h"

#include <bit>

namespace rdmarpc::iwarp {
namespace {

using proto::DdpHeader;
using proto::RdmapOpcode;
using transport::Access;
using Fault = KeyTable::Fault;
using enum proto::TerminateCause;

constexpr std::size_t kMaxTerminateBytes = 256;

std::optional<std::uint32_t> queue_for(RdmapOpcode opcode) {
  if (opcode == RdmapOpcode::kReadRequest) return proto::kReadQueue;
  if (opcode == RdmapOpcode::kTerminate) return proto::kTerminateQueue;
  if (opcode >= RdmapOpcode::kSend && opcode < RdmapOpcode::kTerminate) return proto::kSendQueue;
  return std::nullopt;
}

/// DDP reports a bad Write, and RDMAP a bad Read.
proto::TerminateCause cause_of(Fault fault, Access access) {
  const bool write = access == Access::kRemoteWrite;
  if (fault == Fault::kInvalid) return write ? kInvalidStag : kInvalidSourceStag;
  if (fault == Fault::kWrap) return write ? kWrap : kSourceWrap;
  if (fault == Fault::kBounds) return write ? kBounds : kSourceBounds;
  return kAccessRights;
}

}  // namespace

Receiver::Receiver(transport::Context& context, const transport::QueuePairOptions& options,
                   KeyTable& keys, Sender& sender, Owner& owner)
    : pool_(*context.pool),
      keys_(keys),
      sender_(sender),
      owner_(owner),
      reader_(context, *this),
      receives_(options.receives),
      receive_bytes_(options.receive_bytes) {}

void Receiver::configure(bool crc, std::uint32_t ird) {
  reader_.set_crc(crc);
  // Linux's siw rounds its ORD up to a power of two, whatever it agreed to.
  ird_ = ird == 0 ? 0 : std::bit_ceil(ird);
}

MutableBytes Receiver::refuse(proto::TerminateCause cause) {
  on_fault(cause);
  return {};
}

MutableBytes Receiver::place(const DdpHeader& header, std::size_t size, bool whole) {
  if (header.ddp_version != 1) return refuse(header.tagged ? kTaggedVersion : kUntaggedVersion);
  if (header.rdmap_version != 1) return refuse(kRdmapVersion);
  if (!header.tagged) return place_untagged(header, size, whole);
  if (header.opcode == RdmapOpcode::kWrite) return place_write(header, size);
  if (header.opcode == RdmapOpcode::kReadResponse) return place_response(header, size);
  return refuse(kUnexpectedOpcode);
}

MutableBytes Receiver::place_write(const DdpHeader& header, std::size_t size) {
  if (size == 0) return {};  // Its STag must not be checked (RFC 5041, 5.2).
  Bytes memory;
  const Fault fault = keys_.check({header.stag, header.offset}, size, Access::kRemoteWrite, memory);
  if (fault != Fault::kNone) return refuse(cause_of(fault, Access::kRemoteWrite));
  return {const_cast<std::byte*>(memory.data()), memory.size()};
}

MutableBytes Receiver::place_response(const DdpHeader& header, std::size_t size) {
  if (sender_.reads().empty()) return refuse(kUnexpectedOpcode);
  const Sender::OutstandingRead& read = sender_.reads().front();
  const MutableBytes unfilled = read.sink.subspan(response_bytes_);
  if (size > 0 && header.stag != read.sink_stag) return refuse(kInvalidStag);
  if (size > 0 && (header.offset != response_bytes_ || size > unfilled.size())) {
    return refuse(kBounds);
  }
  // A short Response would pass off the sink's old contents as data.
  if (header.last && size < unfilled.size()) return refuse(kStreamFailure);
  return unfilled.first(size);
}

MutableBytes Receiver::place_untagged(const DdpHeader& header, std::size_t size, bool whole) {
  if (header.queue >= queues_.size()) return refuse(kInvalidQueue);
  if (queue_for(header.opcode) != header.queue) return refuse(kUnexpectedOpcode);
  Inbound& inbound = queues_[header.queue];
  if (header.msn != inbound.msn) return refuse(kInvalidMsn);
  if (header.queue == proto::kSendQueue && receives_ == 0) return refuse(kNoBuffer);
  if (header.offset != inbound.size) return refuse(kInvalidOffset);
  const std::array<std::size_t, 3> limits{receive_bytes_, proto::kReadRequestBytes,
                                          kMaxTerminateBytes};
  if (inbound.size + size > limits[header.queue]) return refuse(kTooLong);

  if (!inbound.buffer) {
    if (whole && header.last) return {};
    inbound.buffer = pool_.take(limits[header.queue]);
  }
  return inbound.buffer.bytes().subspan(inbound.size, size);
}

void Receiver::on_segment(const DdpHeader& header, Bytes payload) {
  has_received_ = true;
  if (header.opcode == RdmapOpcode::kReadResponse) {
    all_response_bytes_ += payload.size();
    response_bytes_ = header.last ? 0 : response_bytes_ + payload.size();
    if (header.last) owner_.on_read_done(sender_.reads().pop().id);
  }
  if (header.tagged) return;

  Inbound& inbound = queues_[header.queue];
  inbound.size += payload.size();
  if (!header.last) return;
  ++inbound.msn;
  const std::size_t size = std::exchange(inbound.size, 0);
  if (!inbound.buffer) return on_message(header, payload);
  const transport::Buffer pieced_together = std::move(inbound.buffer);
  on_message(header, pieced_together.bytes().first(size));
}

void Receiver::on_message(const DdpHeader& header, Bytes message) {
  if (header.queue == proto::kReadQueue) return on_read_request(message);
  if (header.queue == proto::kTerminateQueue) {
    if (message.size() < 2) return owner_.on_terminate(kStreamFailure);
    return owner_.on_terminate(
        static_cast<proto::TerminateCause>(load_be<std::uint16_t>(message, 0)));
  }
  --receives_;
  const bool invalidates = header.opcode == RdmapOpcode::kSendInvalidate ||
                           header.opcode == RdmapOpcode::kSendSolicitedInvalidate;
  owner_.on_send(message, invalidates ? std::optional(header.stag) : std::nullopt);
}

void Receiver::on_read_request(Bytes body) {
  if (body.size() != proto::kReadRequestBytes) return on_fault(kStreamFailure);
  if (sender_.responses() >= ird_) return on_fault(kNoBuffer);
  const proto::ReadRequest request = proto::decode_read_request(body);
  Bytes source;
  if (request.size > 0) {
    const Fault fault = keys_.check({request.source_stag, request.source_offset}, request.size,
                                    Access::kRemoteRead, source);
    if (fault != Fault::kNone) {
      return owner_.on_violation(cause_of(fault, Access::kRemoteRead), body);
    }
  }
  sender_.queue_response(request, source);
}

}  // namespace rdmarpc::iwarp
