#include "cli/load.h"

#include <test_program.rdmarpc.h>

#include "daemon/test_program/test_file.h"

namespace rdmarpc::cli {
namespace {

using enum Op;

constexpr std::array kMixPattern{kRead, kStat, kRead,  kWrite, kRead,
                                 kStat, kRead, kWrite, kRead,  kStat};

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
      file_(test_program::make_test_file(std::min<std::size_t>(size_ * depth, TEST_MAX_DATA) +
                                         TEST_SLACK)),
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
  start(slot);
}

void Load::start(Slot& slot) {
  const auto on_done = [this, &slot](const auto& outcome) {
    --in_flight_;
    outcome ? on_reply(slot, is_right(slot, outcome->results())) : on_error(outcome.error());
  };
  rdmarpc_test_1_client test(client_);
  if (slot.op == kRead) {
    test.test_read({slot.stamp, static_cast<u_int>(size_)}, slot.buffer).then(on_done);
  } else if (slot.op == kWrite) {
    test.test_write({slot.stamp, AsOpaque{file_part(slot)}, limits_.check_all ? TRUE : FALSE})
        .then(on_done);
  } else if (slot.op == kStat) {
    test.test_stat(slot.stamp).then(on_done);
  } else if (other_null_) {
    client_.call(client_.prepare(*other_null_), [this, &slot](const Result<Reply>& reply) {
      --in_flight_;
      reply ? on_reply(slot, true) : on_error(reply.error());
    });
  } else {
    test.test_null().then(on_done);
  }
}

template <typename Results>
bool Load::is_right(const Slot& slot, const Results& results) const {
  if constexpr (std::is_same_v<Results, test_read_result>) {
    return test_program::same_data(bytes_of(results.data), file_part(slot), limits_.check_all);
  } else if constexpr (std::is_same_v<Results, test_write_result>) {
    return results.count == size_ && results.matches != 0;
  } else if constexpr (std::is_same_v<Results, test_attributes>) {
    return results.id == slot.stamp;
  } else {
    return true;
  }
}

void Load::on_error(const Error& error) {
  if (!result_.error) result_.error = error;
  client_.close();  // So that the run does not wait for its other calls.
}

void Load::on_reply(Slot& slot, bool right) {
  if (!right) result_.wrong_data = true;
  const TimePoint now = clock_();
  if (slot.op == kRead || slot.op == kWrite) result_.bytes += size_;
  result_.latencies.add(now - slot.start);
  if (op_ == kMix) result_.latencies_by_op[static_cast<std::size_t>(slot.op)].add(now - slot.start);
  issue(slot, now);
}

}  // namespace rdmarpc::cli
