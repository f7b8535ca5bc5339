#include "rpc/channel/call_statistics.h"

namespace rdmarpc::channel {

void CallStatistics::add_latency(ProcedureStatistics& procedure, const Progress& progress) {
  const transport::Duration time = progress.stage_began() - progress.arrived();
  const auto* const bound = std::ranges::lower_bound(
      kLatencyBounds, std::chrono::ceil<std::chrono::microseconds>(time).count());
  procedure.time += time;
  ++procedure.latencies.at(static_cast<std::size_t>(bound - kLatencyBounds.begin()));
}

CallStatus status_of(const ServerCall& call) {
  CallStatus status{.age = call.loop->now() - call.progress.arrived(),
                    .waiting_for = call.progress.waiting_for()};
  if (call.inbound.scheme->is_rdma()) {
    status.xid = call.chunks.header->xid;
    // A Long Call's RPC header is in a chunk.
    if (!call.inbound.is_whole && call.chunks.header->proc != proto::RdmaProc::kMsg) return status;
  }
  if (const auto prefix = proto::peek_prefix(call.inbound.message)) {
    status.xid = prefix->xid;
    status.procedure = proto::peek_procedure(call.inbound.message);
  }
  return status;
}

}  // namespace rdmarpc::channel
