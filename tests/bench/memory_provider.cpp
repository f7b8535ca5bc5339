#include "tests/bench/memory_provider.h"

#include "proto/ensure.h"

namespace rdmarpc::bench {

using namespace transport;

struct Rings {
  /// More than any grant here, so credits alone keep a ring from overflowing.
  static constexpr std::size_t kSlots = 256;
  struct alignas(128) Slot {
    std::atomic<std::uint32_t> number;  ///< Of the message in it, from 1.
    std::uint32_t size;
    std::array<std::byte, 120> bytes;
  };
  using Ring = std::array<Slot, kSlots>;

  Ring calls{};
  Ring replies{};
  std::shared_ptr<Loop> server_loop;
  AcceptHandler<Incoming> on_accept;
};

namespace {

class MemoryQueuePair final : public QueuePair {
 public:
  MemoryQueuePair(Context& context, QueuePairOptions options, Rings::Ring& in, Rings::Ring& out)
      : QueuePair(context),
        options_(std::move(options)),
        in_(in),
        out_(out),
        starter_(*context.loop, [this] { establish(); }),
        completer_(*context.loop, [this] { complete(); }),
        poller_(*context.loop, [this] { return poll(); }, [] {}) {}

  [[nodiscard]] const SocketAddress& peer() const override { return peer_; }
  void post_receives(std::uint32_t /*count*/) override {}
  Result<RemoteAddress> reserve_key(Bytes /*memory*/, Access /*access*/) override {
    return Error{ErrorKind::kInvalid, "this provider has no keys"};
  }
  void release_key(std::uint32_t /*key*/) override {}

  void post(WorkId id, std::span<const WorkRequest> chain) override {
    const Bytes message = chain.front().local;
    Rings::Slot& slot = out_[sent_ % Rings::kSlots];
    ensure(chain.size() == 1 && message.size() <= slot.bytes.size());
    slot.size = to_u32(message.size());
    copy_bytes(message, slot.bytes);
    slot.number.store(++sent_, std::memory_order_release);
    completions_.push_back(id);
    completer_.schedule();
  }

 private:
  void begin() override { starter_.schedule(); }
  void tear_down() override {}

  void establish() {
    ensure(options_.receives < Rings::kSlots);
    poller_.start();
    events().on_established({.capabilities = {.send_slots = options_.send_slots,
                                              .receives = options_.receives,
                                              .notices_lost_peer = true}});
  }

  void complete() {
    // NOLINTNEXTLINE(*-loop-convert): it can grow.
    for (std::size_t i = 0; i < completions_.size(); ++i) events().on_complete(completions_[i]);
    completions_.clear();
  }

  bool poll() {
    constexpr int kBatch = 16;  // So that the two threads overlap.
    int count = 0;
    for (; count < kBatch && !closed(); ++count) {
      const Rings::Slot& slot = in_[received_ % Rings::kSlots];
      __builtin_prefetch(&slot.bytes.back());
      if (slot.number.load(std::memory_order_acquire) != received_ + 1) break;
      __builtin_prefetch(&in_[++received_ % Rings::kSlots]);
      events().on_receive(Bytes(slot.bytes).first(slot.size), std::nullopt);
    }
    return count > 0;
  }

  QueuePairOptions options_;
  Rings::Ring& in_;
  Rings::Ring& out_;
  SocketAddress peer_;
  std::uint32_t sent_ = 0;
  std::uint32_t received_ = 0;
  std::vector<WorkId> completions_;
  Task starter_;
  Task completer_;
  Poller poller_;
};

class MemoryListener final : public Listener {
 public:
  explicit MemoryListener(const SocketAddress& address) : address_(address) {}
  [[nodiscard]] SocketAddress address() const override { return address_; }

 private:
  SocketAddress address_;
};

class MemoryProvider final : public Provider {
 public:
  MemoryProvider(Context& context, std::shared_ptr<Rings> rings)
      : context_(context), rings_(std::move(rings)) {}

  std::unique_ptr<QueuePair> connect(const SocketAddress& address,
                                     const QueuePairOptions& options) override {
    rings_->server_loop->post([rings = rings_, address] {
      rings->on_accept(Incoming{address, [rings](Provider& server, const QueuePairOptions& wanted) {
                                  return std::make_unique<MemoryQueuePair>(
                                      dynamic_cast<MemoryProvider&>(server).context_, wanted,
                                      rings->calls, rings->replies);
                                }});
    });
    return std::make_unique<MemoryQueuePair>(context_, options, rings_->replies, rings_->calls);
  }

  Result<std::unique_ptr<Listener>> listen(const SocketAddress& address,
                                           AcceptHandler<Incoming> on_accept) override {
    rings_->server_loop = context_.loop;
    rings_->on_accept = std::move(on_accept);
    return std::unique_ptr<Listener>(std::make_unique<MemoryListener>(address));
  }

 private:
  Context& context_;
  std::shared_ptr<Rings> rings_;
};

}  // namespace

std::shared_ptr<Rings> make_rings() { return std::make_shared<Rings>(); }

std::unique_ptr<Provider> make_memory_provider(Context& context, std::shared_ptr<Rings> rings) {
  return std::make_unique<MemoryProvider>(context, std::move(rings));
}

}  // namespace rdmarpc::bench
