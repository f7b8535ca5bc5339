// A seeded network of the least kind RDMA adapters, in virtual time.
#pragma once

#include <functional>
#include <map>
#include <string>

#include "transport/provider.h"

namespace rdmarpc::sim {

using transport::Duration;

struct Options {
  std::uint32_t seed = 1;
  Duration delay = std::chrono::microseconds(10);  ///< One way.
  double bytes_per_ns = 12.5;                      ///< 100 Gb/s.
  Duration jitter{};                               ///< Added at random. Order is kept.
  Duration revocation_time = std::chrono::microseconds(5);
  Duration completion_delay{};  ///< Of Sends and Writes, after their acknowledgement.
  std::uint32_t max_send_slots = UINT32_MAX;
  bool carries_private_data = true;
  bool has_windows = true;
  bool checks_credits = false;  ///< Every Send is taken for RPC-over-RDMA, and its credit judged.
};

/// What all the clients, or all the servers, have asked of their adapters.
struct Counts {
  std::uint64_t sends = 0;
  std::uint64_t sends_with_invalidate = 0;
  std::uint64_t writes = 0;
  std::uint64_t reads = 0;
  std::uint64_t invalidates = 0;
  std::uint64_t chains = 0;
  std::uint64_t blocked_reads = 0;  ///< Posted beyond ORD.
};

struct Side {
  Counts counts;
  std::uint32_t reads_outstanding = 0;
  std::uint32_t most_reads_outstanding = 0;
  std::uint32_t keys_reserved = 0;
  std::uint32_t keys_bound = 0;
};

class Adapter;

class Network {
 public:
  Network(transport::Context& context, const Options& options);

  std::unique_ptr<transport::Provider> make_provider();

  /// While held, Read Requests are not served.
  void hold_read_responses(bool hold);
  /// While held, nothing that servers send arrives.
  void hold_server_traffic(bool hold);
  /// Breaks every connection.
  void cut();
  /// Breaks one end of one connection, and returns what it was doing. If `silently`, the other end
  /// is not told.
  std::string_view cut_one(bool silently);
  /// As if every client's kernel had crashed.
  void silence_clients();
  /// Nothing reaches one end of one connection for this long.
  void stall_one(Duration time);
  /// Tells every listener and every server's connection that the device has gone, until it is back.
  void set_device(bool present);

  /// Events of one time run in the order of these calls.
  void at(transport::TimePoint when, transport::Job event);
  /// Whether a peer could reach any of this memory.
  [[nodiscard]] bool exposes(Bytes memory) const;
  /// `port` is the client's, as the server sees it.
  [[nodiscard]] bool server_has(std::uint16_t port) const;

  std::function<void()> before_event;
  Options options;
  Side clients;
  Side servers;
  /// Why adapters have broken connections.
  std::vector<std::string> faults;

 private:
  friend class Adapter;
  friend class SimProvider;
  friend class SimListener;

  void run_due();
  Adapter* any_adapter();

  transport::Context& context_;
  std::multimap<transport::TimePoint, transport::Job> events_;
  transport::Timer timer_;
  std::map<std::string, transport::AcceptHandler<transport::Incoming>> ports_;
  std::map<std::uint64_t, Adapter*> adapters_;
  std::uint64_t next_id_ = 1;
  bool has_device_ = true;
  bool holding_responses_ = false;
  bool holding_servers_ = false;
  std::vector<transport::Job> held_responses_;
  std::vector<transport::Job> held_traffic_;
};

}  // namespace rdmarpc::sim
