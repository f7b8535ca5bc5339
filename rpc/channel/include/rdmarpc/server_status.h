// What a server says about itself. All are plain values.
#pragma once

#include <array>
#include <chrono>
#include <optional>
#include <string_view>
#include <vector>

#include <rdmarpc/connection_info.h>
#include <rdmarpc/counters.h>
#include <rdmarpc/procedure.h>

namespace rdmarpc {

/// A call is always waiting for one of these. It meets them in this order, and skips most.
enum class WaitingFor : std::uint8_t {
  kMemory,       ///< The server's budget, or the connection's share of it.
  kReadDepth,    ///< It has Reads to post, and ORD are outstanding.
  kPeerData,     ///< Its Reads, or the rest of its record.
  kEarlierCall,  ///< With RunOn::kInOrder.
  kWorker,
  kHandler,    ///< Its own, or its original's if it was sent again.
  kSendQueue,  ///< Its reply is there, or waits for a slot, until the peer has taken it.
};

inline constexpr std::array<std::string_view, 7> kWaitNames{
    "memory", "read_depth", "peer_data", "earlier_call", "worker", "handler", "send_queue"};

/// A value for each WaitingFor.
template <typename T>
using ByWait = std::array<T, kWaitNames.size()>;

struct CallStatus {
  std::uint32_t xid = 0;
  std::optional<Procedure> procedure{};  ///< Nothing while its header has not arrived.
  std::chrono::nanoseconds age{};
  WaitingFor waiting_for = WaitingFor::kHandler;
};

struct ConnectionStatus {
  std::uint64_t id = 0;  ///< For Server::drop().
  ConnectionInfo info{};
  bool established = false;
  std::chrono::nanoseconds age{};
  std::uint32_t grant = 0;
  ByWait<std::uint32_t> calls{};
  std::uint64_t buffer_bytes = 0;
  std::optional<CallStatus> oldest_call{};
  // On RDMA only.
  std::uint32_t reads_outstanding = 0;
  std::uint64_t reads_queued = 0;
  std::uint32_t free_send_slots = 0;

  std::uint32_t loop = 0;  ///< Which of the server's threads has it, from 0.
};

/// A call that is still running, though its connection has closed.
struct OrphanStatus {
  std::string peer;
  CallStatus call;
};

struct ListenerStatus {
  std::string url;
  bool has_device = true;  ///< If not, it waits for one.
};

/// The upper bounds of ProcedureStatistics::latencies, whose last count has none.
inline constexpr auto kLatencyBounds = std::to_array<std::chrono::microseconds::rep>(
    {10, 30, 100, 300, 1000, 3000, 10'000, 30'000, 100'000, 300'000, 1'000'000, 3'000'000,
     10'000'000});

/// Of the calls that have been answered.
struct ProcedureStatistics {
  /// Nothing for all those that have no handler of their own, but for procedure 0.
  std::optional<Procedure> procedure{};
  std::uint64_t calls = 0;
  std::uint64_t errors = 0;
  /// From arrival to answer. These two need ServerOptions::measures_time.
  std::chrono::nanoseconds time{};
  std::array<std::uint64_t, kLatencyBounds.size() + 1> latencies{};
};

struct ChunkCounts {
  std::uint64_t read = 0;  ///< Calls that had any Read chunk.
  std::uint64_t write = 0;
  std::uint64_t reply = 0;   ///< Of these two, those that were used.
  std::uint64_t errors = 0;  ///< ERR_CHUNK and ERR_VERS.
};

struct ServerStatistics {
  std::uint64_t calls = 0;
  std::uint64_t connections = 0;
  std::uint64_t calls_in_progress = 0;  ///< On open connections.
  std::uint64_t orphaned_calls = 0;
  /// These three add up to what is used of ServerOptions::memory_bytes.
  std::uint64_t memory_bytes = 0;
  std::uint64_t inline_bytes = 0;
  std::uint64_t reply_cache_bytes = 0;
  std::uint64_t reply_cache_hits = 0;
  std::uint64_t connections_accepted = 0;
  std::uint64_t connections_refused = 0;
  ChunkCounts chunks{};
  ByWait<std::chrono::nanoseconds> waited{};  ///< Needs ServerOptions::measures_time.
  TransportCounters transport{};
  /// For RDMA devices: queues, Receives and registered buffers.
  std::uint64_t pinned_bytes = 0;
};

}  // namespace rdmarpc
