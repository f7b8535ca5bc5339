#pragma once

#include <map>

#include "transport/memory/memory_map.h"

namespace rdmarpc::transport {

/// The memory for which one client allows keys that outlast their calls, and those keys. A key ends
/// with its connection or its Permit, on whichever thread ends that. For any thread.
class LastingKeys {
 public:
  struct Key {
    std::uint32_t value = 0;
    std::shared_ptr<void> grant{};  ///< Destroying it revokes the key.
  };

  /// A connection, as its keys know it.
  class Holder {
   public:
    /// Makes a key with which the peer can read and write all of `memory`.
    virtual Result<Key> make_lasting_key(Bytes memory) = 0;

   protected:
    ~Holder() = default;
  };

  /// Allows keys for some memory. When its destructor returns, none of them works.
  class Permit : public ListHook<> {
   public:
    Permit(std::shared_ptr<LastingKeys> home, Bytes memory);
    Permit(const Permit&) = delete;
    Permit& operator=(const Permit&) = delete;
    ~Permit();

   private:
    friend class LastingKeys;
    std::shared_ptr<LastingKeys> home_;
    Bytes memory_;
    std::map<const Holder*, Result<Key>> keys_;  ///< What has failed is not tried again.
  };

  /// Nothing if no permit covers `memory`, or if the key cannot be made.
  std::optional<std::uint32_t> key_for(Bytes memory, Holder& holder);
  void revoke(const Holder& holder);

 private:
  Process process_;
  std::mutex mutex_;
  std::atomic<bool> was_used_ = false;  ///< Spares other clients the lock.
  List<Permit> permits_;
};

}  // namespace rdmarpc::transport
