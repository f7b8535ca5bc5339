#include "check/reply.h"

#include "check/finding.h"
#include "proto/rpc_message.h"
#include "proto/rpcrdma/write_back.h"

namespace rdmarpc::check {
namespace {

constexpr Citation kHeaderXdr{8166, "4.1.2"};
constexpr Citation kWriteChunkRules{8166, "3.4.6"};
constexpr Citation kReplyChunkRules{8166, "4.3.3"};

Data placed_in(const Chunk& offered, std::span<const proto::Segment> returned, Citation rule) {
  if (returned.size() != offered.segments.size()) {
    broken(rule, "a chunk of {} segments came back with {}", offered.segments.size(),
           returned.size());
  }
  const auto same_place = [](const proto::Segment& a, const proto::Segment& b) {
    return a.handle == b.handle && a.offset == b.offset;
  };
  if (!std::ranges::equal(offered.segments, returned, same_place))
    broken(rule, "a chunk came back with other handles or offsets");
  const std::optional<std::uint64_t> size = proto::placed_length(offered.segments, returned);
  if (!size) {
    broken(rule, "a chunk of {} bytes came back as {}, which does not fill it in order",
           describe(offered.segments), describe(returned));
  }
  return offered.first(*size);
}

std::optional<Rejection> decode_rpc_header(XdrReader& in) {
  const std::optional<Rejection> refusal = proto::decode_reply(in);
  if (!in.ok()) broken({5531, "9"}, "the Payload stream is not an RPC reply");
  return refusal;
}

}  // namespace

Reply::Reply(Bytes message, std::optional<std::uint32_t> invalidated_handle)
    : send(to_data(message)), invalidated(invalidated_handle) {
  XdrReader in(send);
  const proto::HeaderCheck check = proto::decode_header(in, header);
  if (check == proto::HeaderCheck::kBadVersion) {
    // ERR_VERS has version 1's layout, but repeats the call's version.
    const std::uint32_t version = header.vers;
    Data as_ours = send;
    store_be(as_ours, 4, proto::kRdmaVersion);
    *this = Reply(as_ours, invalidated_handle);
    header.vers = version;
    return;
  }
  is_decoded = check == proto::HeaderCheck::kOk;
  if (is_decoded) payload = to_data(in.rest());
}

std::string Reply::describe() const {
  if (!is_decoded) return fmt::format("{} bytes that are no transport header", send.size());
  if (is_error()) return header.err == proto::RdmaErrcode::kVers ? "ERR_VERS" : "ERR_CHUNK";
  return fmt::format("{} of {} bytes",
                     header.proc == proto::RdmaProc::kMsg ? "RDMA_MSG" : "RDMA_NOMSG", send.size());
}

Data rpc_message(const Call& call, const Reply& reply) {
  if (!reply.is_decoded) broken(kHeaderXdr, "{}", reply.describe());
  if (reply.is_error()) weak("the call was refused with {}", reply.describe());
  if (reply.header.proc == proto::RdmaProc::kMsg) return reply.payload;
  return reply_chunk_data(call, reply);
}

std::optional<Rejection> rejection(const Call& call, const Reply& reply) {
  if (reply.is_decoded && reply.is_error()) {
    const bool of_version = reply.header.err == proto::RdmaErrcode::kVers;
    return Rejection{.status = of_version ? Status::kErrVers : Status::kErrChunk};
  }
  const Data message = rpc_message(call, reply);
  XdrReader in(message);
  return decode_rpc_header(in);
}

std::string_view name_of(Status status) {
  constexpr std::array<std::string_view, 9> kNames{"PROG_UNAVAIL", "PROG_MISMATCH", "PROC_UNAVAIL",
                                                   "GARBAGE_ARGS", "SYSTEM_ERR",    "RPC_MISMATCH",
                                                   "AUTH_ERROR",   "ERR_VERS",      "ERR_CHUNK"};
  return kNames.at(static_cast<std::size_t>(status) - 1);
}

void skip_if_declined(const Call& call, const Reply& reply) {
  const std::optional<Rejection> refusal = rejection(call, reply);
  if (refusal && (refusal->status == Status::kErrChunk || refusal->status == Status::kGarbageArgs))
    skip("{}: a server need not take this shape", name_of(refusal->status));
}

Data results(const Call& call, const Reply& reply) {
  const Data message = rpc_message(call, reply);
  XdrReader in(message);
  if (const std::optional<Rejection> refusal = decode_rpc_header(in))
    weak("the call was refused with {}", name_of(refusal->status));
  return to_data(in.rest());
}

std::vector<Data> write_list_data(const Call& call, const Reply& reply) {
  proto::TransportHeader header = reply.header;
  if (header.write_chunk_count() != call.write_chunks.size()) {
    broken(kWriteChunkRules, "a Write list of {} chunks came back with {}",
           call.write_chunks.size(), header.write_chunk_count());
  }
  std::vector<Data> items;
  items.reserve(call.write_chunks.size());
  for (const Chunk& chunk : call.write_chunks)
    items.push_back(placed_in(chunk, header.write_chunk(items.size()), kWriteChunkRules));
  return items;
}

Data reply_chunk_data(const Call& call, const Reply& reply) {
  if (!reply.header.has_reply_chunk)
    broken(kReplyChunkRules, "{} without the Reply chunk", reply.describe());
  return placed_in(call.reply_chunk, reply.header.reply_chunk, kReplyChunkRules);
}

std::string describe(std::span<const proto::Segment> chunk) {
  constexpr std::size_t kMostNamed = 5;
  if (chunk.empty()) return "no segments";
  if (chunk.size() > kMostNamed)
    return fmt::format("{} in {} segments", proto::total_length(chunk), chunk.size());
  Lengths lengths(chunk.size());
  std::ranges::transform(chunk, lengths.begin(), &proto::Segment::length);
  return fmt::format("{}", fmt::join(lengths, "+"));
}

}  // namespace rdmarpc::check
