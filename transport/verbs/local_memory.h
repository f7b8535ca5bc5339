#pragma once

#include "transport/verbs/domain.h"

namespace rdmarpc::verbs {

/// Finds the registrations for the local side of one connection's work requests. In a private
/// domain it also has the connection's own buffers, and unpins everything when that is idle.
class LocalMemory {
 public:
  /// What a request needs until it completes.
  struct Loan {
    Region region;
    transport::Buffer copy{};  ///< If set, the request uses this in the place of its own bytes.
  };

  LocalMemory(transport::Context& context, Domain& domain);

  transport::BufferPool& sink_pool();
  Result<Loan> lend(const transport::WorkRequest& request);

 private:
  /// The peer can write a whole slab of sinks, so these hold nothing of anyone else's.
  struct OwnBuffers {
    OwnBuffers(transport::Context& context, Domain& domain);

    std::shared_ptr<transport::MemoryMap> map = std::make_shared<transport::MemoryMap>();
    std::shared_ptr<transport::BufferPool> pool;
    RegistrationGroup group;
    Registrations registrations;
  };

  OwnBuffers& own_buffers();
  Result<Loan> lend_privately(const transport::WorkRequest& request);
  void note_use();
  void unpin_if_idle();

  transport::Context& context_;
  Domain& domain_;
  std::optional<OwnBuffers> own_;
  bool was_used_ = false;  ///< Since the timer started.
  transport::Timer idle_;
};

}  // namespace rdmarpc::verbs
