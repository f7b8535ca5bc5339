// What a test can see of the adapter that RDMARPC_TEST_PROFILE names, and do to it. For any thread.
#pragma once

#include <rdma/rdma_cma.h>

#include <optional>
#include <vector>

#include "tests/profiles/families.h"

namespace rdmarpc::profiles {

/// Null without a profile, and then libibverbs and librdmacm are as they are.
const Family* family();
inline bool plays(Depths depths) { return family() != nullptr && family()->depths == depths; }
/// For the length of a test's loop, which every profile repeats on an emulated processor.
inline int rounds(int usual, int as_profile) { return family() == nullptr ? usual : as_profile; }

/// The options of an id that were set in time to take effect.
struct PathOptions {
  std::optional<std::uint8_t> traffic_class;
  std::optional<std::uint8_t> ack_timeout;
};

struct QueuePair {
  std::uint32_t number = 0;
  bool accepted = false;
  const ibv_pd* domain = nullptr;
  PathOptions path{};
  int completion_vector = 0;
  std::size_t queue_bytes = 0;  ///< With its completion queue. On mlx5 only.
  /// As the driver would program them, on iWARP.
  std::uint32_t ird = 0;
  std::uint32_t ord = 0;
  std::uint32_t most_reads_posted = 0;  ///< At one time.
  std::uint64_t sends = 0;
  std::uint64_t inline_sends = 0;
};

struct Region {
  const ibv_pd* domain = nullptr;
  std::uintptr_t address = 0;
  std::size_t length = 0;
  unsigned access = 0;

  [[nodiscard]] std::size_t pinned_bytes() const;
};

/// Those that exist now.
std::vector<QueuePair> queue_pairs();
std::vector<Region> regions();
std::vector<PathOptions> listeners();
/// How many keys the peer has invalidated by replies that nobody has polled.
std::size_t unpolled_invalidations(std::uint32_t number);

/// A bond fails over: each id that has an address gets ADDR_CHANGE. A listener that stays hears
/// no more requests.
void change_address();
/// Changes what ibv_query_port says, and tells each open device. Traffic goes on.
void set_port(bool active);
/// Raises an asynchronous error of a queue pair or of its completion queue, and stops the former.
void fail_queue(std::uint32_t number, ibv_event_type error);
/// The next rdma_connect ends with this event.
void answer_next_connect(rdma_cm_event_type type, int status);

enum class Verb : std::uint8_t { kCreateQueuePair, kArm, kPostSend };
/// The next call of that verb fails with this errno.
void refuse_next(Verb verb, int error);

}  // namespace rdmarpc::profiles
