#pragma once

#include "transport/provider.h"
#include "transport/verbs/domain.h"

namespace rdmarpc::verbs {

/// One connection's remote keys. Destroying this revokes them all.
class Keys {
 public:
  enum class Step : std::uint8_t { kPost, kDone, kFailed };

  virtual ~Keys() = default;
  virtual Result<transport::RemoteAddress> reserve(Bytes memory, transport::Access access) = 0;
  virtual void release(std::uint32_t key) = 0;
  /// The peer's Send has invalidated it.
  virtual void note_invalidated(std::uint32_t /*key*/) {}
  /// Whether the peer has done so since the key's Bind.
  [[nodiscard]] virtual bool is_invalidated(std::uint32_t /*key*/) const { return false; }
  /// These do the work at once, or describe it in `request`.
  virtual Step bind(std::uint32_t key, ibv_send_wr& request) = 0;
  virtual Step invalidate(std::uint32_t key, ibv_send_wr& request) = 0;
};

/// Type 2 memory windows where the device has them, and elsewhere a registration for each key
/// that `lasting` does not cover. That may be null.
std::unique_ptr<Keys> make_keys(transport::Context& context, Domain& domain,
                                std::shared_ptr<transport::LastingKeys> lasting);

}  // namespace rdmarpc::verbs
