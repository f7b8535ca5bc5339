#include "tests/profiles/work.h"

#include <array>
#include <cstring>

#include "tests/profiles/real.h"
#include "tests/profiles/state.h"

namespace rdmarpc::profiles {
namespace {

/// The wr_id of a request that only the layer wants signalled.
constexpr std::uint64_t kUnsignalled = UINT64_MAX;
constexpr std::uint32_t kNoSuchKey = 0xffff'ff00;

std::uint32_t window_of(std::uint32_t key) { return key >> 8; }

bool is_send(const ibv_send_wr& request) {
  return request.opcode == IBV_WR_SEND || request.opcode == IBV_WR_SEND_WITH_INV;
}

bool is_inline(const ibv_send_wr& request) { return (request.send_flags & IBV_SEND_INLINE) != 0; }

std::span<ibv_sge> entries_of(const ibv_send_wr& request) {
  return {request.sg_list, static_cast<std::size_t>(request.num_sge)};
}

std::size_t length_of(const ibv_send_wr& request) {
  std::size_t bytes = 0;
  for (const ibv_sge& entry : entries_of(request)) bytes += entry.length;
  return bytes;
}

bool library_takes(const QueuePairState& pair, const ibv_send_wr& request) {
  if (request.opcode == IBV_WR_BIND_MW || request.opcode == IBV_WR_LOCAL_INV) {
    return family()->allocates_windows;
  }
  if (request.opcode == IBV_WR_SEND_WITH_INV && !family()->sends_invalidate) return false;
  return !is_inline(request) || length_of(request) <= pair.limits.max_inline_data;
}

/// Notes the request, and says whether the adapter would carry it out.
bool adapter_takes(QueuePairState& pair, const ibv_send_wr& request) {
  if (request.opcode == IBV_WR_BIND_MW) {
    pair.dead_windows.erase(window_of(request.bind_mw.rkey));
    return true;
  }
  if (request.opcode == IBV_WR_LOCAL_INV) {
    collect_completions(pair.real->recv_cq);  // The adapter knows what nobody has polled.
    const bool was_alive = pair.dead_windows.insert(window_of(request.invalidate_rkey)).second;
    return was_alive || !family()->invalidates_once;
  }
  if (request.opcode == IBV_WR_RDMA_READ) {
    pair.seen.most_reads_posted = std::max(pair.seen.most_reads_posted, ++pair.reads_posted);
    // siw has lowered its ORD to the peer's IRD, where an adapter that never heard it goes beyond.
    return std::min(pair.reads_posted, pair.seen.ord) <= pair.unheard_peer_ird.value_or(UINT32_MAX);
  }
  if (is_send(request)) {
    ++pair.seen.sends;
    if (is_inline(request)) ++pair.seen.inline_sends;
  }
  const bool has_entry = is_inline(request) ? length_of(request) > 0 : request.num_sge > 0;
  return has_entry || !family()->needs_scatter_entry;
}

/// Makes the real device fail the request, so that the queue pair really ends in error.
void spoil(ibv_send_wr& request) {
  if (request.opcode == IBV_WR_RDMA_READ) {
    request.wr.rdma.rkey = kNoSuchKey;
    return;
  }
  request.opcode = IBV_WR_LOCAL_INV;
  request.send_flags = IBV_SEND_SIGNALED;
  request.num_sge = 0;
  request.invalidate_rkey = kNoSuchKey;
}

/// A place is used again only after a whole queue of later requests, and so after its completion.
ibv_sge copy_inline_data(QueuePairState& pair, const ibv_send_wr& request) {
  const std::size_t place_bytes = pair.limits.max_inline_data;
  if (pair.copies.empty()) {
    pair.copies.resize(place_bytes * pair.limits.max_send_wr);
    pair.copies_region =
        REAL(ibv_reg_mr_iova2)(pair.real->pd, pair.copies.data(), pair.copies.size(),
                               reinterpret_cast<std::uintptr_t>(pair.copies.data()), 0U);
    if (pair.copies_region == nullptr) std::abort();
  }
  std::byte* const place = &pair.copies[pair.copies_made++ % pair.limits.max_send_wr * place_bytes];
  std::uint32_t length = 0;
  for (const ibv_sge& entry : entries_of(request)) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    std::memcpy(place + length, reinterpret_cast<const void*>(entry.addr), entry.length);
    length += entry.length;
  }
  return {reinterpret_cast<std::uintptr_t>(place), length, pair.copies_region->lkey};
}

/// "Working with Linux" in docs/providers.md has the reasons.
/// `spare` must last until the request is posted.
void adapt_to_siw(QueuePairState& pair, ibv_send_wr& request, ibv_sge& spare) {
  const bool invalidates = request.opcode == IBV_WR_SEND_WITH_INV;
  if (invalidates) request.wr.rdma.rkey = request.invalidate_rkey;
  if (is_inline(request) && (invalidates || length_of(request) > kSiwMaxInline)) {
    spare = copy_inline_data(pair, request);
    request.sg_list = &spare;
    request.num_sge = 1;
    request.send_flags &= ~IBV_SEND_INLINE;
  }
  if (request.opcode == IBV_WR_RDMA_WRITE && (request.send_flags & IBV_SEND_SIGNALED) == 0) {
    request.send_flags |= IBV_SEND_SIGNALED;
    request.wr_id = kUnsignalled;
  }
}

}  // namespace

bool has_invalidated(const ibv_wc& completion) {
  return completion.opcode == IBV_WC_RECV && (completion.wc_flags & IBV_WC_WITH_INV) != 0;
}

bool collect_completions(ibv_cq* cq) {
  const Locked state;
  std::array<ibv_wc, 32> batch;  // NOLINT(*-member-init): polled in a tight loop.
  int count = 0;
  while ((count = state->real_ops.poll_cq(cq, batch.size(), batch.data())) > 0) {
    for (ibv_wc& completion : std::span(batch).first(count)) {
      const bool succeeded = completion.status == IBV_WC_SUCCESS;
      if (succeeded && completion.wr_id == kUnsignalled) continue;
      // rxe reports the kernel's flag for an invalidation, which here means something else.
      if (!family()->is_iwarp() && (completion.wc_flags & IBV_WC_IP_CSUM_OK) != 0) {
        completion.wc_flags = IBV_WC_WITH_INV;
      }
      state->completion_queues.at(cq).arrived.push_back(completion);
      const auto pair = state->queue_pairs.find(completion.qp_num);
      if (!succeeded || pair == state->queue_pairs.end()) continue;
      if (completion.opcode == IBV_WC_RDMA_READ) --pair->second.reads_posted;
      if (has_invalidated(completion)) {
        pair->second.dead_windows.insert(window_of(completion.invalidated_rkey));
      }
    }
  }
  return count == 0;
}

int arm_played_queue(ibv_cq* cq, int solicited_only) {
  const Locked state;
  if (const int error = state->take_refusal(Verb::kArm)) return error;
  return state->real_ops.req_notify_cq(cq, solicited_only);
}

int post_played_work(ibv_qp* qp, ibv_send_wr* first, ibv_send_wr** refused) {
  const Locked state;
  *refused = first;
  if (const int error = state->take_refusal(Verb::kPostSend)) return error;
  QueuePairState& pair = state->queue_pairs.at(qp->qp_num);
  struct Copy {
    ibv_send_wr request;
    ibv_send_wr* original;
    ibv_sge spare;
  };
  std::list<Copy> copies;
  ibv_send_wr* next = first;
  for (; next != nullptr && library_takes(pair, *next); next = next->next) {
    ibv_send_wr* const previous = copies.empty() ? nullptr : &copies.back().request;
    Copy& copy = copies.emplace_back(Copy{*next, next, {}});
    copy.request.next = nullptr;
    if (previous != nullptr) previous->next = &copy.request;
    if (!adapter_takes(pair, copy.request)) spoil(copy.request);
    if (family()->is_iwarp()) adapt_to_siw(pair, copy.request, copy.spare);
  }
  ibv_send_wr* bad = nullptr;
  const int error =
      copies.empty() ? 0 : state->real_ops.post_send(qp, &copies.front().request, &bad);
  *refused = next;
  for (const Copy& copy : copies) {
    if (&copy.request == bad) *refused = copy.original;
  }
  return error == 0 && next != nullptr ? EINVAL : error;
}

int poll_played_completions(ibv_cq* cq, int room, ibv_wc* completions) {
  const Locked state;
  if (!collect_completions(cq)) return -1;
  std::deque<ibv_wc>& arrived = state->completion_queues.at(cq).arrived;
  const int count = std::min(room, static_cast<int>(arrived.size()));
  std::copy_n(arrived.begin(), count, completions);
  arrived.erase(arrived.begin(), arrived.begin() + count);
  return count;
}

}  // namespace rdmarpc::profiles
