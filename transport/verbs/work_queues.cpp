#include "transport/verbs/work_queues.h"

#include <fmt/core.h>

#include <array>

#include "transport/verbs/causes.h"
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

ibv_wr_opcode wire_opcode(Opcode opcode) {
  if (opcode == Opcode::kSend) return IBV_WR_SEND;
  if (opcode == Opcode::kSendInvalidate) return IBV_WR_SEND_WITH_INV;
  return opcode == Opcode::kWrite ? IBV_WR_RDMA_WRITE : IBV_WR_RDMA_READ;
}

}  // namespace

WorkQueues::WorkQueues(transport::Context& context, Domain& domain,
                       const transport::QueuePairOptions& options, Owner& owner)
    : context_(context),
      owner_(owner),
      domain_(domain),
      local_memory_(context, domain),
      keys_(make_keys(context, domain, options.lasting_keys)),
      watch_(*context.loop, [this](std::uint32_t) { on_channel_event(); }),
      poller_(
          *context.loop, [this] { return poll(); },
          [this] {
            fail_if_out_of_memory([this] {
              if (const Result<> armed = arm(); !armed) owner_.on_failed(armed.error());
            });
          }),
      flusher_(*context.loop, [this] { fail_if_out_of_memory([this] { flush(); }); }) {
  domain.adapter().add(*this);
}

WorkQueues::~WorkQueues() {
  if (!qp_) return;
  // Nothing waits for the flush: Receives may never flush, and destruction is itself the fence.
  const SigpipeGuard guard(device().is(Family::kSiw));
  rdma_disconnect(qp_.get());
  ibv_qp_attr attributes{};
  attributes.qp_state = IBV_QPS_ERR;
  ibv_modify_qp(qp_->qp, &attributes, IBV_QP_STATE);
  keys_.reset();
  qp_.reset();
}

Result<transport::Capabilities> WorkQueues::open(rdma_cm_id& id,
                                                 const transport::QueuePairOptions& options) {
  const QueueSizes sizes(device(), options);
  receive_bytes_ = options.receive_bytes;
  const std::size_t all_receives = std::size_t{sizes.receives} * receive_bytes_;
  receive_memory_ = context_.pool->try_take(all_receives);
  if (!receive_memory_) return transport::out_of_memory(all_receives);
  Result<OwnRegion> region = domain_.registrations().register_once(
      receive_memory_.bytes(), IBV_ACCESS_LOCAL_WRITE, Registrations::Use::kConnection);
  if (!region) return region.error();
  receive_region_ = *std::move(region);
  if (const Result<> created = create_queues(id, sizes); !created) return created.error();

  for (std::uint32_t slot = 0; slot < sizes.receives; ++slot) free_slots_.push_back(slot);
  receives_due_ = sizes.receives;
  flush_receives();
  return transport::Capabilities{.send_slots = sizes.send_slots,
                                 .receives = sizes.receives,
                                 .sends_invalidate = device().sends_invalidate,
                                 .accepts_invalidate = device().has_windows,
                                 .revokes_in_flight = device().has_windows};
}

Result<> WorkQueues::create_queues(rdma_cm_id& id, const QueueSizes& sizes) {
  Result<transport::PinnedMemory::Share> pinned =
      context_.pinned->take(sizes.bytes(), Registrations::Use::kConnection);
  if (!pinned) return pinned.error();
  pinned_queues_ = *std::move(pinned);

  channel_.reset(ibv_create_comp_channel(id.verbs));
  if (!channel_) return failure(ErrorKind::kNoResources, "create a completion channel");
  make_nonblocking(channel_->fd);
  Adapter::User* const user = this;
  cq_.reset(ibv_create_cq(id.verbs, static_cast<int>(sizes.completions()), user, channel_.get(),
                          domain_.adapter().completion_vector()));
  if (!cq_) return pinning_failure("create a completion queue");
  if (Result<> armed = arm(); !armed) return armed;

  for (const std::uint32_t inline_bytes : kInlineSizes) {
    ibv_qp_init_attr attributes{};
    attributes.qp_context = user;
    attributes.send_cq = attributes.recv_cq = cq_.get();
    attributes.qp_type = IBV_QPT_RC;
    attributes.cap = {.max_send_wr = sizes.send_slots,
                      .max_recv_wr = sizes.receives,
                      .max_send_sge = 1,
                      .max_recv_sge = 1,
                      .max_inline_data = inline_bytes};
    if (rdma_create_qp(&id, &domain_.pd(), &attributes) == 0) {
      qp_.reset(&id);
      max_inline_ = inline_bytes;
      return {};
    }
    if (errno == ENOMEM) break;  // A smaller queue would only hide the shortage.
  }
  return pinning_failure(fmt::format("create a queue pair of {} bytes", sizes.bytes()));
}

Result<> WorkQueues::arm() {
  errno = std::abs(ibv_req_notify_cq(cq_.get(), 0));
  if (errno == 0) return {};
  return transport::device_fault(
      failure(ErrorKind::kDisconnected, "arm the completion queue").message);
}

Result<> WorkQueues::watch() {
  is_watching_ = true;
  if (fault_) flusher_.schedule();
  return watch_.start(channel_->fd, EPOLLIN);
}

void WorkQueues::on_fault(Error fault) {
  if (!fault_) fault_ = std::move(fault);
  flusher_.schedule();
}

void WorkQueues::look_for_cause() {
  domain_.adapter().take_events();
  poll();
  if (fault_) owner_.on_failed(*fault_);
}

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
  send.num_sge = 1;
  send.wr.rdma = {.remote_addr = request.remote.offset, .rkey = request.remote.key};
  // siw's library takes the key to invalidate from wr.rdma, and everyone else from here.
  if (request.opcode == Opcode::kSendInvalidate) send.invalidate_rkey = request.remote.key;
  // siw lends the pages of an unsignaled Write to TCP, which may use them after any completion.
  if (request.opcode == Opcode::kWrite && device().is(Family::kSiw))
    send.send_flags = IBV_SEND_SIGNALED;

  ibv_sge entry{
      .addr = address_of(request.local), .length = to_u32(request.local.size()), .lkey = 0};
  const bool is_read = request.opcode == Opcode::kRead;
  // siw drops the connection on an inline Send With Invalidate.
  const bool may_inline =
      !is_read && (!device().is(Family::kSiw) || send.opcode != IBV_WR_SEND_WITH_INV);
  if (request.local.empty()) {
    describe_nothing(send, entry);
  } else if (may_inline && request.local.size() <= max_inline_) {
    send.send_flags |= IBV_SEND_INLINE;
  } else {
    Result<LocalMemory::Loan> loan = local_memory_.lend(request);
    if (!loan) return loan.error();
    entry.lkey = loan->region->lkey;
    if (loan->copy) entry.addr = address_of(loan->copy.bytes());
    if (loan->copy || chain.loans.empty() || chain.loans.back().region != loan->region) {
      chain.loans.push_back(*std::move(loan));
    }
  }
  sends_.push_back(send);
  send_entries_.push_back(entry);
  return {};
}

/// A request with no scatter entry is a format error on Broadcom's adapters.
void WorkQueues::describe_nothing(ibv_send_wr& send, ibv_sge& entry) const {
  send.num_sge = device().is(Family::kBnxt) ? 1 : 0;
  entry = {.addr = address_of(receive_memory_.bytes()), .length = 0, .lkey = receive_region_->lkey};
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
    has_invalidations_ = has_invalidations_ || send.opcode == IBV_WR_LOCAL_INV;
  }
  return {};
}

/// A call may be abandoned just as its reply invalidates its key, and mlx5 may fail a second
/// invalidation. So this looks for such replies at the last moment. An empty Write takes the place
/// of the request, whose chain may need its completion.
void WorkQueues::skip_needless_invalidations() {
  poll();
  has_invalidations_ = false;
  for (std::size_t i = 0; i < sends_.size(); ++i) {
    ibv_send_wr& send = sends_[i];
    if (send.opcode != IBV_WR_LOCAL_INV || !keys_->is_invalidated(send.invalidate_rkey)) continue;
    send.opcode = IBV_WR_RDMA_WRITE;
    send.invalidate_rkey = 0;
    describe_nothing(send, send_entries_[i]);
  }
}

void WorkQueues::flush() {
  // While it is being set up, rdma_cm gives a better reason.
  if (fault_ && is_watching_) look_for_cause();
  if (has_invalidations_) skip_needless_invalidations();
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
  const SigpipeGuard guard(device().is(Family::kSiw));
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
    if (count < 0) {
      fail_if_out_of_memory(
          [this] { owner_.on_failed(transport::device_fault("the completion queue failed")); });
    }
    if (count <= 0) break;
    any = true;
    for (const ibv_wc& completion : std::span(completions).first(static_cast<std::size_t>(count))) {
      if (!owner_.stopped()) fail_if_out_of_memory([&] { on_completion(completion); });
    }
  }
  return any;
}

void WorkQueues::on_failed_completion(ibv_wc_status status) {
  if (status == IBV_WC_WR_FLUSH_ERR) {
    domain_.adapter().take_events();  // A flush does not say what has failed.
    if (fault_) return owner_.on_failed(*fault_);
  }
  owner_.on_failed(completion_error(status));
}

void WorkQueues::on_completion(const ibv_wc& completion) {
  if (completion.status != IBV_WC_SUCCESS) return on_failed_completion(completion.status);
  if (completion.wr_id == kInsideChain) return;
  if ((completion.wr_id & kReceiveBit) == 0) {
    Chain& chain = chains_[completion.wr_id];
    chain.loans.clear();
    free_chains_.push_back(completion.wr_id);
    return owner_.on_complete(chain.id);
  }
  // rxe reports the kernel's flag, which means something else in user space.
  const unsigned with_invalidate =
      IBV_WC_WITH_INV | (device().is(Family::kRxe) ? IBV_WC_IP_CSUM_OK : 0);
  std::optional<std::uint32_t> invalidated;
  if ((completion.wc_flags & with_invalidate) != 0) {
    invalidated = completion.invalidated_rkey;
    keys_->note_invalidated(*invalidated);
  }
  const std::uint64_t slot = completion.wr_id & ~kReceiveBit;
  owner_.on_receive(receive_slot(slot).first(std::min(completion.byte_len, receive_bytes_)),
                    invalidated);
  free_slots_.push_back(slot);
}

MutableBytes WorkQueues::receive_slot(std::uint64_t slot) const {
  return receive_memory_.bytes().subspan(slot * receive_bytes_, receive_bytes_);
}

}  // namespace rdmarpc::verbs
