// What a server sent, and what it means for the call. A function that needs more than the reply
// gives ends the check with a Finding.
#pragma once

#include <string>

#include <rdmarpc/error.h>

#include "check/call.h"

namespace rdmarpc::check {

/// One Send. It may be anything.
struct Reply {
  Reply(Bytes message, std::optional<std::uint32_t> invalidated_handle);

  Data send;
  std::optional<std::uint32_t> invalidated;
  proto::TransportHeader header;
  bool is_decoded = false;  ///< Otherwise the header has at most its fixed fields.
  Data payload;             ///< What follows the header.

  [[nodiscard]] bool is_error() const { return header.proc == proto::RdmaProc::kError; }
  /// As in "RDMA_MSG of 52 bytes" or "ERR_CHUNK".
  [[nodiscard]] std::string describe() const;
};

/// The RPC message, from the Send or from the Reply chunk.
Data rpc_message(const Call& call, const Reply& reply);
/// The RDMA_ERROR, or the RPC status other than SUCCESS.
std::optional<Rejection> rejection(const Call& call, const Reply& reply);
/// As the RFCs name it.
std::string_view name_of(Status status);
/// For a shape that the RFCs do not oblige a server to take.
void skip_if_declined(const Call& call, const Reply& reply);
/// Of a sound call, which the server has no reason to refuse.
Data results(const Call& call, const Reply& reply);

/// What the server says that it has placed in each Write chunk, once the Write list is found to be
/// a copy of the call's.
std::vector<Data> write_list_data(const Call& call, const Reply& reply);
/// Likewise for the Reply chunk.
Data reply_chunk_data(const Call& call, const Reply& reply);
/// As in "4096+905+0".
std::string describe(std::span<const proto::Segment> chunk);

}  // namespace rdmarpc::check
