#pragma once

#include "rpc/channel/memory_budget.h"
#include "rpc/server/reply_store.h"
#include "rpc/server/worker_quota.h"

namespace rdmarpc::detail {

/// What a loop has either for itself, or together with all of its server's loops.
struct LoopShares {
  explicit LoopShares(std::uint32_t sharers) : loops(sharers) {}

  std::uint32_t loops;
  std::shared_ptr<channel::MemoryBudget::Pool> memory =
      std::make_shared<channel::MemoryBudget::Pool>(loops > 1);
  std::shared_ptr<ReplyStore> replies = std::make_shared<ReplyStore>();
  std::shared_ptr<WorkerQuota> workers = std::make_shared<WorkerQuota>(loops);
};

}  // namespace rdmarpc::detail
