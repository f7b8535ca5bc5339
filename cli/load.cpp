#include "cli/load.h"

#include "proto/test_file.h"

namespace rdmarpc::cli {
namespace {

using enum Op;

constexpr std::array kMixPattern{kRead, kStat, kRead,  kWrite, kRead,
                                 kStat, kRead, kWrite, kRead,  kStat};
constexpr std::array<std::uint32_t, 4> kProcedures{TEST_NULL, TEST_READ, TEST_WRITE, TEST_STAT};

/// Each transfer starts at another offset, so stale bytes in a buffer never pass for new ones.
constexpr std::size_t kShiftStep = 64;
constexpr std::size_t kShifts = 1021;
static_assert(kShiftStep * kShifts <= TEST_SLACK);

}  // namespace

Load::Load(EventLoop& loop, Client& client, Op op, std::size_t size, std::uint32_t depth,
           std::function<TimePoint()> clock)
    : loop_(loop),
      client_(client),
      op_(op),
      size_(op == kNull ? 0 : size),
      clock_(std::move(clock)),
      file_(
          proto::make_test_file(std::min<std::size_t>(size_ * depth, TEST_MAX_DATA) + TEST_SLACK)),
      buffers_(op == kWrite ? 0 : size_ * depth),
      registrations_{client.register_memory(file_), client.register_memory(buffers_)},
      slots_(depth) {
  for (std::size_t i = 0; size_ > 0 && i < depth; ++i) {
    slots_[i].home = i % (TEST_MAX_DATA / size_) * size_;
    if (!buffers_.empty()) slots_[i].buffer = MutableBytes(buffers_).subspan(i * size_, size_);
  }
}

LoadResult Load::run(const Run& limits) {
  limits_ = limits;
  issued_ = 0;
  start_ = clock_();
  for (Slot& slot : slots_) issue(slot, clock_());
  while (in_flight_ > 0) loop_.progress(std::chrono::nanoseconds::max());
  result_.time = clock_() - start_;
  return std::exchange(result_, {});
}

void Load::issue(Slot& slot, TimePoint now) {
  if (issued_ >= limits_.calls || now - start_ >= limits_.time || result_.error ||
      result_.wrong_data) {
    return;
  }
  slot.op = op_ == kMix ? kMixPattern[issued_ % kMixPattern.size()] : op_;
  slot.stamp = slot.home + ++stamps_ % kShifts * kShiftStep;
  slot.start = now;
  ++issued_;
  ++in_flight_;
  client_.call(prepare(slot), [this, &slot](const Result<Reply>& reply) { on_reply(slot, reply); });
}

Call Load::prepare(Slot& slot) {
  Call call =
      client_.prepare(proto::test_procedure(kProcedures[static_cast<std::size_t>(slot.op)]));
  if (slot.op != kNull) call.args().u64(slot.stamp);
  if (slot.op == kRead) {
    call.args().u32(static_cast<std::uint32_t>(size_));
    call.expect_bulk(slot.buffer).max_results(8);
  } else if (slot.op == kWrite) {
    call.args().bulk(Bytes(file_).subspan(slot.stamp, size_));
    call.args().boolean(limits_.check_all);
  }
  return call;
}

void Load::on_reply(Slot& slot, const Result<Reply>& reply) {
  --in_flight_;
  if (!reply) {
    if (!result_.error) result_.error = reply.error();
    client_.close();  // The calls that wait for a new connection would only time out.
    return;
  }
  if (!is_right(slot, reply->results())) result_.wrong_data = true;
  const TimePoint now = clock_();
  if (slot.op == kRead || slot.op == kWrite) result_.bytes += size_;
  result_.latencies.add(now - slot.start);
  if (op_ == kMix) result_.latencies_by_op[static_cast<std::size_t>(slot.op)].add(now - slot.start);
  issue(slot, now);
}

bool Load::is_right(const Slot& slot, Decoder results) const {
  if (slot.op == kRead) {
    const Bytes data = slot.buffer.first(results.bulk());
    results.require(
        proto::same_data(data, Bytes(file_).subspan(slot.stamp, size_), limits_.check_all));
  } else if (slot.op == kWrite) {
    results.require(results.u32() == size_ && results.boolean());
  } else if (slot.op == kStat) {
    results.require(results.u64() == slot.stamp);
  }
  return results.ok();
}

}  // namespace rdmarpc::cli
