#pragma once

#include <cstdint>

namespace rdmarpc::channel {

/// A base of the records that work requests are posted for.
struct ChainSubject {};

/// Says what a chain of work requests is for. It comes back with the chain's completion.
struct ChainTag {
  enum class Kind : std::uint8_t { kCall, kRevocation, kRead, kReply, kProbe };

  [[nodiscard]] bool is_requesters() const { return kind <= Kind::kRevocation; }

  Kind kind = Kind::kProbe;
  ChainSubject* subject = nullptr;  ///< Null for a probe, and in the reverse direction.
};

}  // namespace rdmarpc::channel
