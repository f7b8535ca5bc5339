#pragma once

#include <deque>
#include <functional>

#include "tests/sim/network.h"

namespace rdmarpc::sim {

/// One end of a simulated connection.
class Adapter final : public transport::QueuePair {
 public:
  /// `peer_id` is 0 for the end that connects.
  Adapter(Network& network, const transport::SocketAddress& address,
          const transport::QueuePairOptions& options, std::uint64_t peer_id);
  Adapter(const Adapter&) = delete;
  Adapter& operator=(const Adapter&) = delete;
  ~Adapter() override { leave(); }

  [[nodiscard]] const transport::SocketAddress& peer() const override { return address_; }
  void post_receives(std::uint32_t count) override { receives_ += count; }
  Result<transport::RemoteAddress> reserve_key(Bytes memory, transport::Access access) override;
  void release_key(std::uint32_t key) override;
  void post(transport::WorkId id, std::span<const transport::WorkRequest> chain) override;

  [[nodiscard]] bool is_server() const { return is_server_; }
  [[nodiscard]] bool exposes(Bytes memory) const;
  /// Returns what it was doing.
  std::string_view cut(bool silently);
  void stall(Duration time);

 private:
  using Data = std::vector<std::byte>;
  using Event = std::function<void(Adapter&)>;

  struct Work {
    transport::WorkRequest request;
    std::optional<transport::WorkId> id;  ///< On a chain's last request.
    std::size_t chain_size = 0;
    bool done = false;
  };
  struct Key {
    Bytes memory;
    transport::Access access{};
    std::uint64_t base = 0;
    bool bound = false;
  };
  struct Unplaced {
    std::byte* to = nullptr;
    Data data;
  };

  void begin() override;
  void tear_down() override { leave(); }
  void leave();
  void fault(const std::string& what);
  [[nodiscard]] transport::Capabilities capabilities() const;
  void on_request();
  void establish();

  /// These run `event` on an adapter, if it still exists by then.
  void schedule(std::uint64_t id, Duration delay, Event event);
  void arrive(std::uint64_t id, Event event);
  /// Calls `depart` when `size` bytes have left, which is when an adapter reads its memory.
  void transmit(std::size_t size, Event depart);

  static bool is_call(Bytes send);
  void check_credits(Bytes send);
  void run_queue();
  void start_message(std::uint64_t sequence, const transport::WorkRequest& request);
  void start_read(std::uint64_t sequence, const transport::WorkRequest& request);
  void finish(std::uint64_t sequence);

  std::byte* check(transport::RemoteAddress address, std::size_t size, transport::Access access);
  bool on_message(const transport::WorkRequest& request, const Data& data);
  void serve_read(std::uint64_t sequence, const transport::WorkRequest& request);
  void place_all();
  bool unbind(std::uint32_t key);

  Network& network_;
  Side& side_;
  std::uint64_t id_;
  std::uint64_t peer_id_;
  bool is_server_;
  transport::SocketAddress address_;
  transport::QueuePairOptions options_;
  transport::Link link_;
  Data offered_;
  bool established_ = false;
  bool silent_ = false;
  transport::TimePoint last_arrival_;

  std::uint32_t calls_out_ = 0;  ///< Those that are unanswered, as are the next.
  std::uint32_t calls_in_ = 0;
  std::uint32_t grant_ = 1;    ///< The peer's.
  std::uint32_t granted_ = 0;  ///< Ours.

  std::deque<Work> queue_;
  std::uint64_t first_sequence_ = 0;
  std::uint64_t next_sequence_ = 0;
  std::size_t slots_used_ = 0;
  std::uint32_t reads_posted_ = 0;
  std::uint32_t reads_outstanding_ = 0;
  bool revoking_ = false;
  transport::TimePoint link_free_;

  std::uint32_t receives_;
  std::uint32_t reads_inbound_ = 0;
  std::map<std::uint32_t, Key> keys_;
  std::vector<Unplaced> unplaced_;
};

}  // namespace rdmarpc::sim
