#pragma once

#include <rdmarpc/server.h>

namespace rdmarpc {

inline constexpr std::uint32_t kLockProgram = 100021;
inline constexpr std::uint32_t kLockVersion = 4;

/// Adds a lock manager (NLM) that has no locks to give. A client that finds none waits for ever.
void add_lock_refusal(Server& server);

}  // namespace rdmarpc
