#pragma once

#include <tuple>

#include "transport/verbs/adapter.h"

namespace rdmarpc::verbs {

/// A protection domain, with the registrations that its connections share.
class Domain {
 public:
  Domain(transport::Context& context, std::shared_ptr<Adapter> adapter, ProtectionDomain pd,
         bool relaxed_ordering, bool is_private);

  [[nodiscard]] Adapter& adapter() const { return *adapter_; }
  [[nodiscard]] const Device& device() const { return adapter_->device(); }
  [[nodiscard]] ibv_pd& pd() const { return *pd_; }
  [[nodiscard]] bool relaxed_ordering() const { return relaxed_ordering_; }
  /// Whether it is for one connection that issues Reads on iWARP.
  [[nodiscard]] bool is_private() const { return is_private_; }
  Registrations& registrations() { return registrations_; }

 private:
  std::shared_ptr<Adapter> adapter_;
  ProtectionDomain pd_;
  bool relaxed_ordering_;
  bool is_private_;
  Registrations registrations_;
};

/// Hands out a provider's adapters and domains, which last as long as their connections.
class Domains {
 public:
  explicit Domains(transport::Context& context) : context_(context) {}

  /// Also makes `id` use the domain's adapter. `server` is a client's peer.
  ///
  /// A region's key works for every peer in its domain. So a client has one for each server; and on
  /// iWARP, where a Read discloses its sink's key, a connection that issues Reads has its own.
  Result<std::shared_ptr<Domain>> get(rdma_cm_id& id, const transport::QueuePairOptions& options,
                                      const std::optional<transport::SocketAddress>& server);
  void on_warning(transport::WarningHandler handler) { warn_ = std::move(handler); }

 private:
  /// The adapter, the server, and whether ordering is relaxed.
  using Kind = std::tuple<const Adapter*, std::string, bool>;

  Result<std::shared_ptr<Adapter>> adapter_for(ibv_device& device);

  transport::Context& context_;
  transport::WarningHandler warn_;
  std::optional<std::uint32_t> loop_number_;
  std::map<ibv_device*, std::weak_ptr<Adapter>> adapters_;
  std::map<Kind, std::weak_ptr<Domain>> shared_;
};

}  // namespace rdmarpc::verbs
