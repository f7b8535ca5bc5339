#pragma once

#include <optional>

#include "transport/provider.h"
#include "transport/verbs/read_depths.h"
#include "transport/verbs/work_queues.h"

namespace rdmarpc::verbs {

/// A queue pair's life in rdma_cm. Each has its own event channel, so that no late event can
/// reach a connection that is gone.
class VerbsQueuePair final : public transport::QueuePair, WorkQueues::Owner {
 public:
  /// Without a request, it connects to `peer`.
  VerbsQueuePair(transport::Context& context, Domains& domains, transport::QueuePairOptions options,
                 const transport::SocketAddress& peer, std::optional<CmRequest> request);
  ~VerbsQueuePair() override { release(); }

  [[nodiscard]] const transport::SocketAddress& peer() const override { return peer_; }
  transport::BufferPool& sink_pool() override { return queues_->sink_pool(); }
  void post_receives(std::uint32_t count) override;
  Result<transport::RemoteAddress> reserve_key(Bytes memory, transport::Access access) override;
  void release_key(std::uint32_t key) override;
  void post(transport::WorkId id, std::span<const transport::WorkRequest> chain) override;

 private:
  void begin() override;
  void tear_down() override { release(); }
  void on_receive(Bytes message, std::optional<std::uint32_t> invalidated) override;
  void on_complete(transport::WorkId id) override { events().on_complete(id); }
  void on_failed(Error error) override;
  [[nodiscard]] bool stopped() const override { return closed(); }

  Result<> join_channel();
  void take_event();
  Result<> on_event(CmEvent event);
  Result<> resolve_address();
  Result<> resolve_route();
  Result<> join_device();
  Result<> connect_or_accept();
  Result<> on_established(CmEvent event);
  void establish();
  void release();

  Domains& domains_;
  transport::QueuePairOptions options_;
  transport::SocketAddress peer_;
  bool initiator_;
  bool answered_ = false;
  bool established_ = false;
  PortTries port_tries_;
  transport::Link link_;
  std::optional<ReadDepths> requested_depths_;  ///< A server's, from the request.
  std::shared_ptr<Domain> domain_;              ///< Outlives the id, which points to its adapter.
  EventChannel channel_;
  CmId id_;
  std::unique_ptr<WorkQueues> queues_;
  transport::Watch watch_;
};

}  // namespace rdmarpc::verbs
