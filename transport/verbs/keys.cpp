#include "transport/verbs/keys.h"

#include <tuple>
#include <unordered_map>
#include <unordered_set>

#include "transport/loop/fifo.h"

namespace rdmarpc::verbs {
namespace {

using transport::Access;
using transport::address_of;
using transport::RemoteAddress;

class WindowKeys final : public Keys {
 public:
  WindowKeys(transport::Context& context, Domain& domain) : context_(context), domain_(domain) {}

  Result<RemoteAddress> reserve(Bytes memory, Access access) override {
    transport::Buffer copy;
    Result<Region> region = domain_.registrations().find(memory, false);
    if (!region && region.error().kind == ErrorKind::kInvalid && access == Access::kRemoteRead) {
      // Linux lets windows be bound only to writable pages.
      copy = context_.pool->take(memory.size());
      copy_bytes(memory, copy.bytes());
      context_.counters.copied_bytes += memory.size();
      memory = copy.bytes();
      region = domain_.registrations().find(memory, false);
    }
    if (!region) return region.error();
    if (free_.empty() && !add_window()) {
      return failure(ErrorKind::kNoResources, "allocate a memory window");
    }
    Slot& slot = *free_.pop();
    slot.key = ibv_inc_rkey(slot.key);
    slot.bind = {.mr = region->get(),
                 .addr = address_of(memory),
                 .length = memory.size(),
                 .mw_access_flags = access == Access::kRemoteRead ? IBV_ACCESS_REMOTE_READ
                                                                  : IBV_ACCESS_REMOTE_WRITE};
    slot.is_invalidated = false;
    slot.copy = std::move(copy);
    slot.region = *std::move(region);
    return RemoteAddress{.key = slot.key, .offset = address_of(memory)};
  }

  void release(std::uint32_t key) override {
    Slot& slot = slots_.at(index_of(key));
    slot.region.reset();
    slot.copy = {};
    free_.push(&slot);
  }

  void note_invalidated(std::uint32_t key) override {
    const auto slot = slots_.find(index_of(key));
    if (slot != slots_.end() && slot->second.key == key) slot->second.is_invalidated = true;
  }

  [[nodiscard]] bool is_invalidated(std::uint32_t key) const override {
    return slots_.at(index_of(key)).is_invalidated;
  }

  Step bind(std::uint32_t key, ibv_send_wr& request) override {
    const Slot& slot = slots_.at(index_of(key));
    request.opcode = IBV_WR_BIND_MW;
    request.bind_mw = {.mw = slot.window.get(), .rkey = key, .bind_info = slot.bind};
    return Step::kPost;
  }

  Step invalidate(std::uint32_t key, ibv_send_wr& request) override {
    request.opcode = IBV_WR_LOCAL_INV;
    request.invalidate_rkey = key;
    return Step::kPost;
  }

 private:
  struct Slot {
    transport::Buffer copy;
    Region region;
    Window window;
    std::uint32_t key = 0;
    bool is_invalidated = false;
    ibv_mw_bind_info bind{};
  };

  /// The low byte of a window's key is ours to change.
  static std::uint32_t index_of(std::uint32_t key) { return key >> 8; }

  bool add_window() {
    Window window(ibv_alloc_mw(&domain_.pd(), IBV_MW_TYPE_2));
    if (!window) return false;
    Slot& slot = slots_[index_of(window->rkey)];
    slot.key = window->rkey;
    slot.window = std::move(window);
    free_.push(&slot);
    return true;
  }

  transport::Context& context_;
  Domain& domain_;
  std::unordered_map<std::uint32_t, Slot> slots_;
  transport::Fifo<Slot*> free_;
};

class RegionKeys final : public Keys, transport::LastingKeys::Holder {
 public:
  RegionKeys(Domain& domain, std::shared_ptr<transport::LastingKeys> lasting)
      : domain_(domain), lasting_(std::move(lasting)) {}
  ~RegionKeys() override {
    if (lasting_) lasting_->revoke(*this);
  }

  Result<RemoteAddress> reserve(Bytes memory, Access access) override {
    if (const auto lasting = lasting_ ? lasting_->key_for(memory, *this) : std::nullopt) {
      lasting_uses_.insert(*lasting);
      return RemoteAddress{.key = *lasting, .offset = address_of(memory)};
    }
    Result<OwnRegion> region = domain_.registrations().register_once(
        memory, access == Access::kRemoteRead ? IBV_ACCESS_REMOTE_READ
                                              : IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_LOCAL_WRITE);
    if (!region) return region.error();
    const std::uint32_t key = (*region)->rkey;
    regions_.emplace(key, *std::move(region));
    return RemoteAddress{.key = key, .offset = address_of(memory)};
  }

  void release(std::uint32_t key) override {
    // The device may already have given an invalidated key to a new region.
    if (!invalidated_.extract(key) && !lasting_uses_.extract(key)) regions_.erase(key);
  }

  Step bind(std::uint32_t /*key*/, ibv_send_wr& /*request*/) override { return Step::kDone; }

  Step invalidate(std::uint32_t key, ibv_send_wr& /*request*/) override {
    if (auto use = lasting_uses_.extract(key)) {
      invalidated_.insert(std::move(use));  // Only this use of it ends.
      return Step::kDone;
    }
    const auto region = regions_.find(key);
    if (region == regions_.end() || ibv_dereg_mr(region->second.get()) != 0) return Step::kFailed;
    std::ignore = region->second.release();
    regions_.erase(region);
    invalidated_.insert(key);
    return Step::kDone;
  }

 private:
  Result<transport::LastingKeys::Key> make_lasting_key(Bytes memory) override {
    Result<OwnRegion> region = domain_.registrations().register_once(
        memory, IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_LOCAL_WRITE,
        Registrations::Use::kKept);
    if (!region) {
      domain_.adapter().warn("no lasting key, so each call registers its own: " +
                             region.error().message);
      return region.error();
    }
    const std::uint32_t key = (*region)->rkey;
    return transport::LastingKeys::Key{key, Region(*std::move(region))};
  }

  Domain& domain_;
  std::shared_ptr<transport::LastingKeys> lasting_;
  std::unordered_multiset<std::uint32_t> lasting_uses_;
  std::unordered_map<std::uint32_t, OwnRegion> regions_;
  std::unordered_multiset<std::uint32_t> invalidated_;
};

}  // namespace

std::unique_ptr<Keys> make_keys(transport::Context& context, Domain& domain,
                                std::shared_ptr<transport::LastingKeys> lasting) {
  if (domain.device().has_windows) return std::make_unique<WindowKeys>(context, domain);
  return std::make_unique<RegionKeys>(domain, std::move(lasting));
}

}  // namespace rdmarpc::verbs
