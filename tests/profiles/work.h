// The data path: it refuses what the family refuses, and hides the oddities of rxe and siw, which
// the product no longer recognises.
#pragma once

#include <infiniband/verbs.h>

#include <cstdint>

namespace rdmarpc::profiles {

inline constexpr std::uint32_t kSiwMaxInline = 80;

bool has_invalidated(const ibv_wc& completion);
/// Takes what the real queue has, and learns from it. Returns false if the queue has failed.
bool collect_completions(ibv_cq* cq);

int arm_played_queue(ibv_cq* cq, int solicited_only);
int post_played_work(ibv_qp* qp, ibv_send_wr* first, ibv_send_wr** refused);
int poll_played_completions(ibv_cq* cq, int room, ibv_wc* completions);

}  // namespace rdmarpc::profiles
