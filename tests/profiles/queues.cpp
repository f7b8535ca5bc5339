// Creating and destroying queues, within a family's limits.
#include "tests/profiles/mlx5_queues.h"
#include "tests/profiles/real.h"
#include "tests/profiles/state.h"
#include "tests/profiles/work.h"

using namespace rdmarpc::profiles;

namespace {

bool is_within_limits(const Family& family, const ibv_qp_cap& wish) {
  return std::cmp_less_equal(std::max(wish.max_send_wr, wish.max_recv_wr), family.max_qp_wr) &&
         wish.max_inline_data <= family.max_inline &&
         (!family.has_mlx5_queues || mlx5_queue_pair_bytes(wish));
}

void forget_errors_of(const void* queue) {
  const Locked state;
  const auto is_its = [queue](const ibv_async_event& event) {
    return event.event_type != IBV_EVENT_PORT_ERR && event.event_type != IBV_EVENT_PORT_ACTIVE &&
           event.element.qp == queue;
  };
  // libibverbs would wait for the acknowledgement, for ever.
  if (std::ranges::any_of(state->unacknowledged_errors, is_its)) std::abort();
  for (auto& [context, events] : state->devices) events.forget(is_its);
}

}  // namespace

INTERPOSED ibv_cq* ibv_create_cq(ibv_context* context, int cqe, void* cq_context,
                                 ibv_comp_channel* channel, int comp_vector) {
  const Family* const family = played();
  if (family == nullptr) return REAL(ibv_create_cq)(context, cqe, cq_context, channel, comp_vector);
  if (cqe > family->max_cqe || comp_vector < 0 || comp_vector >= context->num_comp_vectors) {
    errno = EINVAL;
    return nullptr;
  }
  const RealEvents real_events(*context);
  ibv_cq* const queue = REAL(ibv_create_cq)(context, cqe, cq_context, channel, 0);
  if (queue == nullptr) return nullptr;
  Locked()->completion_queues[queue] = {
      .vector = comp_vector,
      .bytes = family->has_mlx5_queues ? mlx5_completion_queue_bytes(cqe) : 0};
  return queue;
}

INTERPOSED int ibv_destroy_cq(ibv_cq* cq) {
  if (played() != nullptr) {
    forget_errors_of(cq);
    Locked()->completion_queues.erase(cq);
  }
  return REAL(ibv_destroy_cq)(cq);
}

INTERPOSED int rdma_create_qp(rdma_cm_id* id, ibv_pd* pd, ibv_qp_init_attr* qp_init_attr) {
  const Family* const family = played();
  if (family == nullptr) return REAL(rdma_create_qp)(id, pd, qp_init_attr);
  const ibv_qp_cap wish = qp_init_attr->cap;
  errno = is_within_limits(*family, wish) ? Locked()->take_refusal(Verb::kCreateQueuePair) : EINVAL;
  if (errno != 0) return -1;
  ibv_qp_init_attr real = *qp_init_attr;
  if (family->is_iwarp()) real.cap.max_inline_data = std::min(wish.max_inline_data, kSiwMaxInline);
  const RealEvents real_events(*id->verbs);
  if (REAL(rdma_create_qp)(id, pd, &real) != 0) return -1;

  const Locked state;
  const CompletionQueueState& completions = state->completion_queues.at(real.send_cq);
  const std::size_t bytes = family->has_mlx5_queues ? *mlx5_queue_pair_bytes(wish) : 0;
  state->queue_pairs[id->qp->qp_num] = {.seen = {.number = id->qp->qp_num,
                                                 .accepted = state->ids.at(id).accepted,
                                                 .domain = pd,
                                                 .completion_vector = completions.vector,
                                                 .queue_bytes = bytes + completions.bytes},
                                        .real = id->qp,
                                        .limits = wish};
  return 0;
}

INTERPOSED void rdma_destroy_qp(rdma_cm_id* id) {
  if (played() == nullptr) return REAL(rdma_destroy_qp)(id);
  forget_errors_of(id->qp);
  const auto pair = Locked()->queue_pairs.extract(id->qp->qp_num);
  REAL(rdma_destroy_qp)(id);
  if (ibv_mr* const copies = pair.mapped().copies_region) REAL(ibv_dereg_mr)(copies);
}

INTERPOSED int ibv_query_qp(ibv_qp* qp, ibv_qp_attr* attr, int attr_mask,
                            ibv_qp_init_attr* init_attr) {
  const int error = REAL(ibv_query_qp)(qp, attr, attr_mask, init_attr);
  const Family* const family = played();
  if (error != 0 || family == nullptr || !family->is_iwarp()) return error;
  // erdma_query_qp swaps the depths. irdma_query_qp, c4iw_ib_query_qp and qed_iwarp_query_qp leave
  // them out.
  const QueuePair seen = Locked()->queue_pairs.at(qp->qp_num).seen;
  const bool tells = family->depths == Depths::kUnspoken;
  attr->max_rd_atomic = tells ? seen.ird : 0;
  attr->max_dest_rd_atomic = tells ? seen.ord : 0;
  return 0;
}
