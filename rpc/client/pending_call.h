#pragma once

#include <atomic>

#include <rdmarpc/client.h>

#include "rpc/channel/client_channel.h"
#include "rpc/channel/recycler.h"
#include "rpc/channel/release_actions.h"
#include "transport/loop/deadline.h"

namespace rdmarpc::detail {

class ClientConnection;
struct StageTag;

/// One call in the client, from prepare() until its Reply is dropped.
struct PendingCall : channel::ClientCall,
                     channel::Recycler<PendingCall>::Record,
                     transport::ListHook<StageTag> {  // Waiting, in flight or finished.
  static constexpr std::uint64_t kCancelled = 1;
  static constexpr std::size_t kAnyAddress = SIZE_MAX;
  enum class Kind : std::uint8_t {
    kRemote,
    kPause,
    kProbe,  ///< The client's own, to learn whether an address answers.
  };

  PendingCall(const std::shared_ptr<transport::Loop>& loop, transport::BufferPool& buffers);
  void reset();
  MutableBytes allocate(std::size_t bytes) {
    return scratch.emplace_back(pool.take(bytes)).bytes();
  }

  transport::BufferPool& pool;
  /// Even, and new for each use of this record, so that a stale CallId misses. With kCancelled.
  std::atomic<std::uint64_t> serial = 0;
  transport::Duration timeout{};
  transport::TimePoint deadline;
  Kind kind = Kind::kRemote;
  bool resendable = false;
  bool keeps_first_address = false;
  std::size_t only_address = kAnyAddress;
  std::size_t last_address = 0;
  bool is_null_procedure = false;  ///< Number 0, which by convention is answered at once.
  Client::Callback done;
  std::vector<transport::Buffer> scratch;
  channel::ReleaseActions release_actions;
  Bytes results;
  /// The bulk result that decoding found to be larger than its memory, if any.
  struct ShortSink {
    std::size_t needed = 0;
    std::size_t capacity = 0;
  };
  std::optional<ShortSink> short_sink;
  // These two are the same for every use of this record.
  ClientCore* home = nullptr;
  /// Counts what decoding copies, on whichever thread.
  std::shared_ptr<std::atomic<std::uint64_t>> copied_bytes;

  // For the loop's thread alone.
  ClientCore* core = nullptr;  ///< Set from its start until its outcome is known and it is free.
  ClientConnection* connection = nullptr;
  std::uint32_t sends = 0;
  std::uint64_t own_bytes = 0;  ///< What it takes of ResultMemory while it is in flight.
  bool has_own_bytes = false;
  transport::Deadline timer;
};

using CallList = transport::List<PendingCall, StageTag>;

inline void leave_stage(PendingCall& call) { call.transport::ListHook<StageTag>::unlink(); }

}  // namespace rdmarpc::detail
