#pragma once

#include <string>

#include "transport/verbs/registrations.h"

namespace rdmarpc::verbs {

/// What a device really does, which its flags do not always say.
struct Device {
  std::string name{};
  ibv_device_attr limits{};
  bool is_iwarp = false;
  bool is_siw = false;
  bool is_rxe = false;
  bool has_windows = false;  ///< Type 2.
  bool sends_invalidate = false;
};

/// A protection domain, with the registrations that its connections share.
class Domain {
 public:
  static Result<std::shared_ptr<Domain>> open(transport::Context& context, ibv_context& verbs);
  Domain(transport::Context& context, Device device, ProtectionDomain pd);

  [[nodiscard]] const Device& device() const { return device_; }
  [[nodiscard]] ibv_pd& pd() const { return *pd_; }
  Registrations& registrations() { return registrations_; }

 private:
  Device device_;
  ProtectionDomain pd_;
  Registrations registrations_;
};

/// Hands out a provider's domains.
class Domains {
 public:
  explicit Domains(transport::Context& context) : context_(context) {}
  /// One for each device. But on iWARP a Read discloses its sink's key to the peer, so a
  /// connection that issues Reads there gets a domain of its own.
  Result<std::shared_ptr<Domain>> get(rdma_cm_id& id, bool issues_reads);

 private:
  Result<> reopen_device(rdma_cm_id& id);

  transport::Context& context_;
  std::map<ibv_device*, DeviceContext> reopened_;
  /// Not owned: librdmacm closes a removed device once its last connection has gone.
  std::map<ibv_context*, std::weak_ptr<Domain>> shared_;
};

}  // namespace rdmarpc::verbs
