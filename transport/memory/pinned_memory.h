#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <mutex>

#include <rdmarpc/error.h>

namespace rdmarpc::transport {

/// Counts and limits the memory that RDMA devices keep pinned. For any thread.
///
/// Connections may fill half of the limit, and kept registrations a quarter. So the transfers of
/// the connections that are open always find some room.
class PinnedMemory : public std::enable_shared_from_this<PinnedMemory> {
 public:
  enum class Use : std::uint8_t {
    kConnection,  ///< Queues and Receives.
    kKept,        ///< A registration that stays for later transfers.
    kTransfer,
  };

  /// Some of the count, until it is destroyed.
  class Share {
   public:
    Share() = default;
    Share(Share&&) = default;
    Share& operator=(Share&& other) noexcept;
    ~Share();
    [[nodiscard]] std::uint64_t bytes() const { return home_ ? bytes_ : 0; }

   private:
    friend class PinnedMemory;
    std::shared_ptr<PinnedMemory> home_;
    std::uint64_t bytes_ = 0;
    Use use_ = Use::kTransfer;
  };

  /// 0 is none. What is pinned already stays.
  void set_limit(std::uint64_t bytes);
  Result<Share> take(std::uint64_t bytes, Use use);
  [[nodiscard]] std::uint64_t bytes() const;

 private:
  [[nodiscard]] std::uint64_t total() const;
  std::uint64_t& used_for(Use use) { return used_.at(static_cast<std::size_t>(use)); }

  mutable std::mutex mutex_;
  std::uint64_t limit_ = UINT64_MAX;
  std::array<std::uint64_t, 3> used_{};
};

}  // namespace rdmarpc::transport
