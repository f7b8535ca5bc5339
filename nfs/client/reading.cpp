#include <deque>

#include "nfs/client/connection.h"

namespace rdmarpc::nfs {
namespace {

using namespace detail;

constexpr std::uint64_t kLeastBlockBytes = 4096;

/// READs of consecutive blocks, which come out in order.
class ReadPipeline {
 public:
  struct Block {
    Bytes data;
    bool eof = false;
  };

  ReadPipeline(Connection& connection, const Handle& file, std::uint64_t offset)
      : connection_(connection), file_(file), offset_(offset) {}

  [[nodiscard]] std::size_t in_flight() const { return reads_.size(); }
  [[nodiscard]] std::uint64_t next_offset() const { return offset_; }

  void start(MutableBytes memory) {
    reads_.push_back({offset_, memory, connection_.start(request(offset_, memory))});
    offset_ += memory.size();
  }

  /// The oldest block: whole, unless the file ends in it.
  Block finish() {
    Read read = std::move(reads_.front());
    reads_.pop_front();
    std::size_t done = 0;
    const Result<bool> eof = attempt([&] { return fill(read, done); });
    if (eof) return {read.memory.first(done), *eof};
    // Linux never reads at or past a file's end, so a server may leave out eof, and refuse that.
    const bool is_refusal = eof.error().code == std::errc::invalid_argument ||
                            eof.error().code == std::errc::io_error ||
                            eof.error().kind == ErrorKind::kProtocol;
    if (is_refusal && ends_by(read.offset + done)) return {read.memory.first(done), true};
    throw Exception(eof.error());
  }

 private:
  struct Read {
    std::uint64_t offset;
    MutableBytes memory;
    Pending<READ3res> call;
  };
  struct Request {
    READ3args args;
    MutableBytes memory;
    TypedCall<READ3res> operator()(Stubs nfs) const { return nfs.read(args, memory); }
  };

  /// Counts the bytes in `done`, and returns whether the server said eof.
  bool fill(Read& read, std::size_t& done) {
    TypedReply reply = connection_.finish(read.call, request(read.offset, read.memory));
    while (true) {
      const READ3resok& ok = reply.results().READ3res_u.ok;
      if (ok.count != ok.data.data_len) bad_server("counted other bytes than it sent");
      const MutableBytes room = read.memory.subspan(done);
      const Bytes data = bytes_of(ok.data).first(std::min<std::size_t>(ok.count, room.size()));
      if (data.data() != room.data()) std::ranges::copy(data, room.begin());
      done += data.size();
      if (ok.eof != FALSE || done == read.memory.size()) return ok.eof != FALSE;
      if (data.empty()) bad_server("read nothing, though the file goes on");
      reply = connection_.call(request(read.offset + done, read.memory.subspan(done)));
    }
  }

  bool ends_by(std::uint64_t offset) {
    const auto reply = connection_.ask([&](Stubs nfs) { return nfs.getattr(AsOpaque{file_}); });
    if (!reply || reply->results().status != NFS3_OK) return false;
    const fattr3& attributes = reply->results().GETATTR3res_u.attributes;
    return attributes.type == NF3REG && attributes.size <= offset;
  }

  [[nodiscard]] Request request(std::uint64_t offset, MutableBytes memory) const {
    return {{AsOpaque{file_}, offset, static_cast<unsigned>(memory.size())}, memory};
  }

  Connection& connection_;
  const Handle& file_;
  std::uint64_t offset_;
  std::deque<Read> reads_;
};

}  // namespace

Result<std::size_t> Mount::read(const Handle& file, std::uint64_t offset,
                                MutableBytes buffer) const {
  return attempt([&] {
    const std::size_t block_bytes = connection_->read_bytes();
    ReadPipeline pipeline(*connection_, file, offset);
    MutableBytes unasked = buffer.first(std::min(buffer.size(), UINT64_MAX - offset));
    std::size_t done = 0;
    for (bool eof = false; !eof && (!unasked.empty() || pipeline.in_flight() > 0);) {
      while (!unasked.empty() && pipeline.in_flight() < connection_->depth(block_bytes)) {
        const std::size_t size = std::min(block_bytes, unasked.size());
        pipeline.start(std::exchange(unasked, unasked.subspan(size)).first(size));
      }
      const ReadPipeline::Block block = pipeline.finish();
      done += block.data.size();
      eof = block.eof;
    }
    return done;
  });
}

Result<> Mount::read_to(const File& file, const std::function<void(Bytes)>& sink) const {
  return attempt([&] {
    const std::uint64_t expected = file.attributes.size;
    const std::size_t block_bytes =
        std::min<std::uint64_t>(connection_->read_bytes(), std::max(expected, kLeastBlockBytes));
    std::vector<std::vector<std::byte>> buffers(connection_->depth(block_bytes));
    ReadPipeline pipeline(*connection_, file.handle, 0);
    for (std::size_t started = 0;;) {
      // Past the expected end, one at a time.
      while (pipeline.in_flight() < (pipeline.next_offset() < expected ? buffers.size() : 1)) {
        std::vector<std::byte>& buffer = buffers[started++ % buffers.size()];
        buffer.resize(block_bytes);
        pipeline.start(buffer);
      }
      const ReadPipeline::Block block = pipeline.finish();
      if (!block.data.empty()) sink(block.data);
      if (block.eof) return;
    }
  });
}

}  // namespace rdmarpc::nfs
