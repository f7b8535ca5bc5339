// Owners for rdma-core's objects. Declare them in dependency order.
#pragma once

#include <infiniband/verbs.h>
#include <rdma/rdma_cma.h>

#include <memory>
#include <string_view>

#include <rdmarpc/error.h>

namespace rdmarpc::verbs {

template <auto Destroy>
struct Deleter {
  void operator()(auto* object) const noexcept { Destroy(object); }
};

using EventChannel = std::unique_ptr<rdma_event_channel, Deleter<rdma_destroy_event_channel>>;
using CmId = std::unique_ptr<rdma_cm_id, Deleter<rdma_destroy_id>>;
/// Owns the queue pair inside an id, and not the id.
using CmQueuePair = std::unique_ptr<rdma_cm_id, Deleter<rdma_destroy_qp>>;
using DeviceContext = std::unique_ptr<ibv_context, Deleter<ibv_close_device>>;
using ProtectionDomain = std::unique_ptr<ibv_pd, Deleter<ibv_dealloc_pd>>;
using CompletionChannel = std::unique_ptr<ibv_comp_channel, Deleter<ibv_destroy_comp_channel>>;
using CompletionQueue = std::unique_ptr<ibv_cq, Deleter<ibv_destroy_cq>>;

struct WindowDeleter {
  void operator()(ibv_mw* window) const noexcept { ibv_dealloc_mw(window); }
};
using Window = std::unique_ptr<ibv_mw, WindowDeleter>;

/// "cannot `action`", with errno's text.
Error failure(ErrorKind kind, std::string_view action);
void make_nonblocking(int fd);

}  // namespace rdmarpc::verbs
