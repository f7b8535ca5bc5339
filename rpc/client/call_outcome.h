// Turns a finished call into what its caller sees.
#pragma once

#include "rpc/client/pending_call.h"

namespace rdmarpc::detail {

/// Nothing if the call succeeded, and then its `results` are set. `server` is for messages.
std::optional<Error> failure_of(PendingCall& call, std::string_view server) noexcept;

/// For a call that succeeded: why it might not on RDMA, or nothing.
std::optional<std::string> warning_for(const PendingCall& call);

}  // namespace rdmarpc::detail
