#include "cli/echo.h"

#include <fmt/core.h>

#include <test_program.rdmarpc.h>

#include <deque>
#include <future>

#include "cli/files/output_file.h"
#include "cli/files/progress_bar.h"
#include "daemon/test_program/test_file.h"

namespace rdmarpc::cli {
namespace {

// 4 MiB in all, which fits the usual limit of 8 MiB on locked memory.
constexpr std::size_t kBlockBytes = std::size_t{512} * 1024;
constexpr std::size_t kBlocks = 4;

/// Keeps a few blocks in flight, and returns them in order. The client has a thread of its own, so
/// a slow file delays no reply.
class Pipeline {
 public:
  explicit Pipeline(const Target& target) : client_(connect(target)) {}

  [[nodiscard]] bool full() const { return in_flight_.size() == kBlocks; }
  [[nodiscard]] bool empty() const { return in_flight_.empty(); }

  /// Returns whether the file may have more.
  bool send_block(InputFile& input) {
    const MutableBytes slot = MutableBytes(memory_).subspan(blocks_++ % kBlocks * 2 * kBlockBytes);
    const Bytes data = input.read(slot.first(kBlockBytes));
    const MutableBytes returned = slot.subspan(kBlockBytes, data.size());
    std::promise<Outcome> promise;
    in_flight_.push_back({offset_, data, promise.get_future()});
    rdmarpc_test_1_client(client_)
        .test_echo({.data = AsOpaque{data}, .tag = offset_}, returned)
        .then([promise = std::move(promise)](Outcome outcome) mutable {
          promise.set_value(std::move(outcome));
        });
    offset_ += data.size();
    return data.size() == kBlockBytes;
  }

  /// Valid until the next send_block().
  Bytes receive_block() {
    Block block = std::move(in_flight_.front());
    in_flight_.pop_front();
    const TypedReply reply = block.outcome.get().value();
    const Bytes returned = bytes_of(reply.results().data);
    if (reply.results().tag != block.offset ||
        !test_program::same_data(block.sent, returned, true)) {
      throw Failure(ExitCode::kWrongData,
                    fmt::format("the server returned wrong data for the {} bytes at offset {}",
                                block.sent.size(), block.offset));
    }
    return returned;
  }

 private:
  using Outcome = TypedCall<test_echo_message>::Outcome;
  struct Block {
    std::uint64_t offset = 0;
    Bytes sent;
    std::future<Outcome> outcome;
  };

  std::vector<std::byte> memory_ = std::vector<std::byte>(2 * kBlocks * kBlockBytes);
  Client client_;  ///< Closes before its memory goes.
  Registration registration_ = client_.register_memory(memory_);
  std::deque<Block> in_flight_;
  std::uint64_t blocks_ = 0;
  std::uint64_t offset_ = 0;
};

std::uint64_t stream(InputFile& input, Pipeline& pipeline, OutputFile& output) {
  ProgressBar progress(input.size());
  std::uint64_t done = 0;
  for (bool more = true; more || !pipeline.empty();) {
    while (more && !pipeline.full()) more = pipeline.send_block(input);
    const Bytes block = pipeline.receive_block();
    output.write(block);
    done += block.size();
    progress.update(done);
  }
  return done;
}

}  // namespace

void echo(const EchoOptions& options) {
  InputFile input(options.input);
  OutputFile output(options.output);
  Pipeline pipeline(options.target);
  const auto start = std::chrono::steady_clock::now();
  const std::uint64_t bytes = stream(input, pipeline, output);
  output.commit();
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  // Standard output may be carrying the file.
  fmt::print(stderr, "{} bytes came back unchanged in {:.3f} s ({}/s)\n", bytes, time.count(),
             human_bytes(static_cast<double>(bytes) / time.count()));
}

}  // namespace rdmarpc::cli
