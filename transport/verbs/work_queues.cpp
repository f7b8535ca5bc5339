#include "transport/verbs/work_queues.h"

#include <fmt/core.h>

#include <array>

#include "transport/verbs/sigpipe_guard.h"

namespace rdmarpc::verbs {
namespace {

using transport::address_of;
using transport::Opcode;
using transport::WorkRequest;

/// A wr_id is a chain's index, a Receive's slot with this bit, or kInsideChain.
constexpr std::uint64_t kReceiveBit = std::uint64_t{1} << 32;
constexpr std::uint64_t kInsideChain = std::uint64_t{1} << 33;
constexpr std::size_t kBatch = 32;
constexpr transport::Duration kSinkIdleTime = std::chrono::seconds(5);

ibv_wr_opcode wire_opcode(Opcode opcode) {
  if (opcode == Opcode::kSend) return IBV_WR_SEND;
  if (opcode == Opcode::kSendInvalidate) return IBV_WR_SEND_WITH_INV;
  return opcode == Opcode::kWrite ? IBV_WR_RDMA_WRITE : IBV_WR_RDMA_READ;
}

Error completion_error(ibv_wc_status status) {
  if (status == IBV_WC_WR_FLUSH_ERR) return {ErrorKind::kDisconnected, "the connection was closed"};
  return {ErrorKind::kDisconnected,
          fmt::format("the RDMA device reported: {}", ibv_wc_status_str(status))};
}

}  // namespace

WorkQueues::WorkQueues(transport::Context& context, std::shared_ptr<Domain> domain, Owner& owner)
    : context_(context),
      owner_(owner),
      domain_(std::move(domain)),
      sink_pool_(context.pool),
      keys_(make_keys(context, *domain_)),
      watch_(*context.loop, [this](std::uint32_t) { on_channel_event(); }),
      poller_(
          *context.loop, [this] { return poll(); }, [this] { ibv_req_notify_cq(cq_.get(), 0); }),
      flusher_(*context.loop, [this] { fail_if_out_of_memory([this] { flush(); }); }),
      sinks_idle_(*context.loop, [this] { fail_if_out_of_memory([this] { free_idle_sinks(); }); }) {
}

WorkQueues::~WorkQueues() {
  if (!qp_) return;
  // Nothing waits for the flush: Receives may never flush, and destruction is itself the fence.
  const SigpipeGuard guard(device().is_siw);
  rdma_disconnect(qp_.get());
  ibv_qp_attr attributes{};
  attributes.qp_state = IBV_QPS_ERR;
  ibv_modify_qp(qp_->qp, &attributes, IBV_QP_STATE);
  keys_.reset();
  qp_.reset();
}

Result<transport::Capabilities> WorkQueues::open(rdma_cm_id& id,
                                                 const transport::QueuePairOptions& options) {
  const auto most =
      static_cast<std::uint32_t>(std::min(device().limits.max_qp_wr, device().limits.max_cqe / 2));
  transport::Capabilities capabilities{.send_slots = std::min(options.send_slots, most),
                                       .receives = std::min(options.receives, most),
                                       .sends_invalidate = device().sends_invalidate,
                                       .accepts_invalidate = device().has_windows,
                                       .revokes_in_flight = device().has_windows};
  if (device().is_iwarp && options.ord > 0) make_own_sinks();
  receive_bytes_ = options.receive_bytes;
  const std::size_t all_receives = std::size_t{capabilities.receives} * receive_bytes_;
  receive_memory_ = context_.pool->try_take(all_receives);
  if (!receive_memory_) return transport::out_of_memory(all_receives);
  Result<OwnRegion> region =
      domain_->registrations().register_once(receive_memory_.bytes(), IBV_ACCESS_LOCAL_WRITE);
  if (!region) return region.error();
  receive_region_ = *std::move(region);
  if (const Result<> created = create_queues(id, capabilities); !created) return created.error();

  for (std::uint32_t slot = 0; slot < capabilities.receives; ++slot) free_slots_.push_back(slot);
  receives_due_ = capabilities.receives;
  flush_receives();
  return capabilities;
}

/// The peer can write a whole slab of sinks, so these hold nothing of anyone else's.
void WorkQueues::make_own_sinks() {
  auto map = std::make_shared<transport::MemoryMap>();
  own_sinks_.emplace(domain_->pd(), map, IBV_ACCESS_REMOTE_WRITE, context_.counters);
  sink_pool_ = std::make_shared<transport::BufferPool>(context_.loop, map);
}

transport::BufferPool& WorkQueues::sink_pool() {
  if (own_sinks_) sinks_idle_.start(kSinkIdleTime);
  return *sink_pool_;
}

void WorkQueues::free_idle_sinks() {
  // Each buffer that is out holds the pool.
  if (sink_pool_.use_count() == 1) return make_own_sinks();
  sinks_idle_.start(kSinkIdleTime);
}

Result<> WorkQueues::create_queues(rdma_cm_id& id, transport::Capabilities& capabilities) {
  channel_.reset(ibv_create_comp_channel(id.verbs));
  if (!channel_) return failure(ErrorKind::kNoResources, "create a completion channel");
  make_nonblocking(channel_->fd);
  // Room for every slot, since a failure also completes the unsignaled requests.
  const auto entries = static_cast<int>(capabilities.send_slots + capabilities.receives);
  cq_.reset(ibv_create_cq(id.verbs, entries, nullptr, channel_.get(), 0));
  if (!cq_) return failure(ErrorKind::kNoResources, "create a completion queue");
  ibv_req_notify_cq(cq_.get(), 0);

  // No query gives the inline limit, and the real limit on slots depends on it.
  for (; capabilities.send_slots > 0; capabilities.send_slots /= 2) {
    for (const std::uint32_t inline_bytes : {192U, 64U, 0U}) {
      ibv_qp_init_attr attributes{};
      attributes.send_cq = attributes.recv_cq = cq_.get();
      attributes.qp_type = IBV_QPT_RC;
      attributes.cap = {.max_send_wr = capabilities.send_slots,
                        .max_recv_wr = capabilities.receives,
                        .max_send_sge = 1,
                        .max_recv_sge = 1,
                        .max_inline_data = inline_bytes};
      if (rdma_create_qp(&id, &domain_->pd(), &attributes) != 0) continue;
      qp_.reset(&id);
      max_inline_ = inline_bytes;
      return {};
    }
  }
  return failure(ErrorKind::kNoResources, "create a queue pair");
}

Result<> WorkQueues::watch() { return watch_.start(channel_->fd, EPOLLIN); }

void WorkQueues::post_receives(std::uint32_t count) {
  receives_due_ += count;
  flusher_.schedule();
}

void WorkQueues::post(transport::WorkId id, std::span<const WorkRequest> chain) {
  if (free_chains_.empty()) {
    free_chains_.push_back(chains_.size());
    chains_.emplace_back();
  }
  const std::uint64_t index = free_chains_.back();
  free_chains_.pop_back();
  chains_[index].id = id;

  const std::size_t before = sends_.size();
  for (const WorkRequest& request : chain) {
    const Result<> done = translate(request, chains_[index]);
    if (!done) return owner_.on_failed(done.error());
  }
  if (sends_.size() == before) {
    local_completions_.push(index);
  } else {
    sends_.back().wr_id = index;
    sends_.back().send_flags |= IBV_SEND_SIGNALED;
  }
  flusher_.schedule();
}

Result<> WorkQueues::translate(const WorkRequest& request, Chain& chain) {
  if (request.opcode >= Opcode::kBind) return translate_key_request(request);
  ibv_send_wr send{};
  send.wr_id = kInsideChain;
  send.opcode = wire_opcode(request.opcode);
  send.num_sge = request.local.empty() ? 0 : 1;
  send.wr.rdma = {.remote_addr = request.remote.offset, .rkey = request.remote.key};
  // siw's library takes the key to invalidate from wr.rdma, and everyone else from here.
  if (request.opcode == Opcode::kSendInvalidate) send.invalidate_rkey = request.remote.key;
  // siw lends the pages of an unsignaled Write to TCP, which may use them after any completion.
  if (request.opcode == Opcode::kWrite && device().is_siw) send.send_flags = IBV_SEND_SIGNALED;

  ibv_sge entry{
      .addr = address_of(request.local), .length = to_u32(request.local.size()), .lkey = 0};
  const bool is_read = request.opcode == Opcode::kRead;
  // siw drops the connection on an inline Send With Invalidate.
  const bool may_inline = !is_read && (!device().is_siw || send.opcode != IBV_WR_SEND_WITH_INV);
  if (may_inline && !request.local.empty() && request.local.size() <= max_inline_) {
    send.send_flags |= IBV_SEND_INLINE;
  } else if (!request.local.empty()) {
    Registrations& source = own_sinks_ && (is_read || own_sinks_->has(request.local))
                                ? *own_sinks_
                                : domain_->registrations();
    Result<Region> region = source.find(request.local, !is_read);
    if (!region) return region.error();
    entry.lkey = (*region)->lkey;
    if (chain.regions.empty() || chain.regions.back() != *region) {
      chain.regions.push_back(*std::move(region));
    }
  }
  sends_.push_back(send);
  send_entries_.push_back(entry);
  return {};
}

Result<> WorkQueues::translate_key_request(const WorkRequest& request) {
  ibv_send_wr send{};
  send.wr_id = kInsideChain;
  const Keys::Step step = request.opcode == Opcode::kBind
                              ? keys_->bind(request.remote.key, send)
                              : keys_->invalidate(request.remote.key, send);
  if (step == Keys::Step::kFailed) return failure(ErrorKind::kDisconnected, "revoke a key");
  if (step == Keys::Step::kPost) {
    sends_.push_back(send);
    send_entries_.emplace_back();
  }
  return {};
}

void WorkQueues::flush() {
  if (owner_.stopped()) return;
  flush_receives();
  flush_sends();
  while (!local_completions_.empty() && !owner_.stopped()) {
    ibv_wc completion{};
    completion.wr_id = local_completions_.pop();
    on_completion(completion);
  }
}

void WorkQueues::flush_receives() {
  while (receives_due_ > 0 && !free_slots_.empty()) {
    std::array<ibv_recv_wr, kBatch> requests{};
    std::array<ibv_sge, kBatch> entries{};
    const std::size_t count = std::min({kBatch, std::size_t{receives_due_}, free_slots_.size()});
    for (std::size_t i = 0; i < count; ++i) {
      const std::uint64_t slot = free_slots_.back();
      free_slots_.pop_back();
      entries[i] = {address_of(receive_slot(slot)), receive_bytes_, receive_region_->lkey};
      requests[i] = {kReceiveBit | slot, i + 1 < count ? &requests[i + 1] : nullptr, &entries[i],
                     1};
    }
    receives_due_ -= to_u32(count);
    ibv_recv_wr* refused = nullptr;
    errno = std::abs(ibv_post_recv(qp_->qp, requests.data(), &refused));
    if (errno != 0) return owner_.on_failed(failure(ErrorKind::kDisconnected, "post a Receive"));
  }
}

void WorkQueues::flush_sends() {
  if (sends_.empty() || owner_.stopped()) return;
  for (std::size_t i = 0; i < sends_.size(); ++i) {
    sends_[i].sg_list = &send_entries_[i];
    sends_[i].next = i + 1 < sends_.size() ? &sends_[i + 1] : nullptr;
  }
  ++context_.counters.posts;
  ibv_send_wr* refused = nullptr;
  const SigpipeGuard guard(device().is_siw);
  errno = std::abs(ibv_post_send(qp_->qp, sends_.data(), &refused));
  if (errno != 0) return owner_.on_failed(failure(ErrorKind::kDisconnected, "post work"));
  // rxe names a window by its current key, which its library leaves to us to record.
  for (const ibv_send_wr& send : sends_) {
    if (send.opcode == IBV_WR_BIND_MW) send.bind_mw.mw->rkey = send.bind_mw.rkey;
  }
  sends_.clear();
  send_entries_.clear();
}

void WorkQueues::on_channel_event() {
  ibv_cq* cq = nullptr;
  void* unused = nullptr;
  if (ibv_get_cq_event(channel_.get(), &cq, &unused) == 0) {
    ibv_ack_cq_events(cq, 1);
    poller_.start();  // Before polling, or a completion in between would go unnoticed.
  }
  poll();
}

bool WorkQueues::poll() {
  // This ends, since new work is posted only afterwards.
  std::array<ibv_wc, kBatch> completions;  // NOLINT(*-member-init): polled in a tight loop.
  bool any = false;
  while (!owner_.stopped()) {
    const int count = ibv_poll_cq(cq_.get(), kBatch, completions.data());
    if (count < 0) owner_.on_failed({ErrorKind::kDisconnected, "the completion queue failed"});
    if (count <= 0) break;
    any = true;
    for (const ibv_wc& completion : std::span(completions).first(static_cast<std::size_t>(count))) {
      if (!owner_.stopped()) fail_if_out_of_memory([&] { on_completion(completion); });
    }
  }
  return any;
}

void WorkQueues::on_completion(const ibv_wc& completion) {
  if (completion.status != IBV_WC_SUCCESS) {
    return owner_.on_failed(completion_error(completion.status));
  }
  if (completion.wr_id == kInsideChain) return;
  if ((completion.wr_id & kReceiveBit) == 0) {
    Chain& chain = chains_[completion.wr_id];
    chain.regions.clear();
    free_chains_.push_back(completion.wr_id);
    return owner_.on_complete(chain.id);
  }
  // rxe reports the kernel's flag, which means something else in user space.
  const unsigned with_invalidate = IBV_WC_WITH_INV | (device().is_rxe ? IBV_WC_IP_CSUM_OK : 0);
  std::optional<std::uint32_t> invalidated;
  if ((completion.wc_flags & with_invalidate) != 0) invalidated = completion.invalidated_rkey;
  const std::uint64_t slot = completion.wr_id & ~kReceiveBit;
  owner_.on_receive(receive_slot(slot).first(std::min(completion.byte_len, receive_bytes_)),
                    invalidated);
  free_slots_.push_back(slot);
}

MutableBytes WorkQueues::receive_slot(std::uint64_t slot) const {
  return receive_memory_.bytes().subspan(slot * receive_bytes_, receive_bytes_);
}

}  // namespace rdmarpc::verbs
