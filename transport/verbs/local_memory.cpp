#include "transport/verbs/local_memory.h"

namespace rdmarpc::verbs {
namespace {

/// A connection is idle after one or two of these.
constexpr transport::Duration kIdleCheck = std::chrono::milliseconds(2500);
/// Up to here, a copy costs far less than the two system calls of a registration.
constexpr std::size_t kLargestCopy = 64 * kKiB;

Result<LocalMemory::Loan> loan_of(Result<Region> region, transport::Buffer copy = {}) {
  if (!region) return region.error();
  return LocalMemory::Loan{*std::move(region), std::move(copy)};
}

}  // namespace

LocalMemory::OwnBuffers::OwnBuffers(transport::Context& context, Domain& domain)
    : pool(std::make_shared<transport::BufferPool>(context.loop, map)),
      registrations(
          context, domain.pd(), map, group,
          {.access = IBV_ACCESS_REMOTE_WRITE, .relaxed_ordering = domain.relaxed_ordering()}) {}

LocalMemory::LocalMemory(transport::Context& context, Domain& domain)
    : context_(context), domain_(domain), idle_(*context.loop, [this] { unpin_if_idle(); }) {}

transport::BufferPool& LocalMemory::sink_pool() {
  return domain_.is_private() ? *own_buffers().pool : *context_.pool;
}

LocalMemory::OwnBuffers& LocalMemory::own_buffers() {
  note_use();
  return own_ ? *own_ : own_.emplace(context_, domain_);
}

Result<LocalMemory::Loan> LocalMemory::lend(const transport::WorkRequest& request) {
  if (domain_.is_private()) return lend_privately(request);
  const bool only_reads = request.opcode != transport::Opcode::kRead;
  return loan_of(domain_.registrations().find(request.local, only_reads));
}

Result<LocalMemory::Loan> LocalMemory::lend_privately(const transport::WorkRequest& request) {
  note_use();
  const Bytes bytes = request.local;
  if (request.opcode == transport::Opcode::kRead || (own_ && own_->registrations.has(bytes))) {
    return loan_of(own_buffers().registrations.find(bytes, false));
  }
  if (bytes.size() > kLargestCopy) return loan_of(domain_.registrations().find(bytes, true));
  if (Region kept = domain_.registrations().keep(bytes)) return Loan{std::move(kept)};

  transport::Buffer copy = own_buffers().pool->take(bytes.size());
  copy_bytes(bytes, copy.bytes());
  if (request.opcode == transport::Opcode::kWrite) context_.counters.copied_bytes += bytes.size();
  Result<Region> region = own_buffers().registrations.find(copy.bytes(), false);
  return loan_of(std::move(region), std::move(copy));
}

void LocalMemory::note_use() {
  was_used_ = true;
  if (!idle_.running()) idle_.start(kIdleCheck);
}

void LocalMemory::unpin_if_idle() {
  // Each buffer that is out holds its pool.
  const bool is_idle = !std::exchange(was_used_, false) && (!own_ || own_->pool.use_count() == 1);
  if (!is_idle) return idle_.start(kIdleCheck);
  own_.reset();
  domain_.registrations().drop_all();
}

}  // namespace rdmarpc::verbs
