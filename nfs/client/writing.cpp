// A piece of data is unsent, then in a WRITE, then written, then in a COMMIT. It is done only when
// a COMMIT returns the verifier that its WRITE did (RFC 1813, 3.3.21).
#include <deque>

#include "nfs/client/connection.h"

namespace rdmarpc::nfs {
namespace detail {

class WritePipeline {
 public:
  WritePipeline(std::shared_ptr<Connection> connection, Handle file)
      : connection_(std::move(connection)), file_(std::move(file)) {}

  /// A failed action leaves pieces unaccounted for, so it is the last.
  template <typename Action>
  Result<> run(Action action) {
    if (state_) state_ = attempt(action);
    if (!state_) {
      writes_.clear();
      commit_.reset();
    }
    return state_;
  }

  void write(std::uint64_t offset, Bytes data) {
    while (!data.empty()) {
      const std::size_t size = std::min<std::size_t>(data.size(), connection_->write_bytes());
      add({offset, std::exchange(data, data.subspan(size)).first(size)});
      offset += size;
    }
  }

  std::uint64_t write_from(std::uint64_t offset, const Writer::Source& source) {
    const std::size_t block_bytes = connection_->write_bytes();
    for (std::uint64_t done = 0;;) {
      Storage storage = spare_storage();
      const MutableBytes memory(storage.get(), block_bytes);
      const std::size_t size = std::min(source(memory), block_bytes);
      if (size > 0) add({offset + done, memory.first(size), std::move(storage)});
      done += size;
      if (size < block_bytes) return done;
    }
  }

  void commit() {
    // One stable WRITE saves a small file its COMMIT.
    if (unsent_.size() == 1 && writes_.empty() && written_.empty()) send(FILE_SYNC);
    while (!unsent_.empty() || !writes_.empty() || !written_.empty() || commit_) {
      send_all();
      while (!writes_.empty()) finish_write();
      if (unsent_.empty()) start_commit();
      finish_commit();
    }
  }

 private:
  using Storage = std::shared_ptr<std::byte[]>;  // NOLINT(*-c-arrays): it needs no zeroing.

  /// While one batch is being committed, the next is written.
  static constexpr std::size_t kBatchBytes = std::size_t{16} << 20;
  static constexpr std::size_t kBatchPieces = 4096;
  /// Stable WRITEs get through even if the server's verifier never matches.
  static constexpr int kLossesUntilStable = 2;
  static constexpr int kMaxLosses = 10;

  struct Piece {
    std::uint64_t offset = 0;
    Bytes data{};
    Storage storage{};  ///< Null if the data is the caller's.
    std::uint64_t verifier = 0;
    int losses = 0;
  };
  struct WriteRequest {
    WRITE3args args;
    TypedCall<WRITE3res> operator()(Stubs nfs) const { return nfs.write(args); }
  };
  struct CommitRequest {
    COMMIT3args args;
    TypedCall<COMMIT3res> operator()(Stubs nfs) const { return nfs.commit(args); }
  };
  struct Write {
    Piece piece;
    WriteRequest request;
    Pending<WRITE3res> call;
  };

  Storage spare_storage() {
    for (std::size_t i = 0; i < storage_.size(); ++i) {
      next_storage_ = (next_storage_ + 1) % storage_.size();
      if (storage_[next_storage_].use_count() == 1) return storage_[next_storage_];
    }
    return storage_.emplace_back(new std::byte[connection_->write_bytes()]);
  }

  /// The latest piece is held back, in case it is the only one.
  void add(Piece piece) {
    const std::uint64_t most = connection_->max_file_bytes();
    if (piece.offset > most || piece.data.size() > most - piece.offset)
      throw Exception(error_for(NFS3ERR_FBIG));
    send_all();
    unsent_.push_back(std::move(piece));
  }

  void send_all() {
    while (!unsent_.empty()) {
      if (writes_.size() < connection_->depth(connection_->write_bytes())) {
        send(unsent_.front().losses < kLossesUntilStable ? UNSTABLE : FILE_SYNC);
      } else {
        finish_write();
      }
    }
  }

  void send(stable_how stable) {
    Piece piece = std::move(unsent_.front());
    unsent_.pop_front();
    const WriteRequest request{{AsOpaque{file_}, piece.offset,
                                static_cast<unsigned>(piece.data.size()), stable,
                                AsOpaque{piece.data}}};
    writes_.push_back({std::move(piece), request, connection_->start(request)});
  }

  void finish_write() {
    Write write = std::move(writes_.front());
    writes_.pop_front();
    const TypedReply reply = connection_->finish(write.call, write.request);
    const WRITE3resok& ok = reply.results().WRITE3res_u.ok;
    const Piece& piece = write.piece;
    if (ok.count == 0) bad_server("wrote nothing");
    // As Linux does, takes a count that is too large to mean all.
    const std::size_t count = std::min<std::size_t>(ok.count, piece.data.size());
    if (count < piece.data.size()) {
      unsent_.push_front(
          {piece.offset + count, piece.data.subspan(count), piece.storage, 0, piece.losses});
    }
    if (ok.committed == FILE_SYNC) return;
    written_.push_back(
        {piece.offset, piece.data.first(count), piece.storage, ok.verf, piece.losses});
    written_bytes_ += count;
    if (written_bytes_ >= kBatchBytes || written_.size() >= kBatchPieces) start_commit();
  }

  [[nodiscard]] CommitRequest commit_request() const { return {{AsOpaque{file_}, 0, 0}}; }

  void start_commit() {
    finish_commit();
    if (written_.empty()) return;
    committing_ = std::exchange(written_, {});
    written_bytes_ = 0;
    commit_.emplace(connection_->start(commit_request()));
  }

  void finish_commit() {
    if (!commit_) return;
    const TypedReply reply = connection_->finish(*commit_, commit_request());
    commit_.reset();
    for (Piece& piece : std::exchange(committing_, {})) {
      if (piece.verifier == reply.results().COMMIT3res_u.ok.verf) continue;
      if (++piece.losses == kMaxLosses) {
        throw Exception(
            error_for(std::errc::io_error, "the server keeps losing what is written to it"));
      }
      unsent_.push_back(std::move(piece));
    }
  }

  std::shared_ptr<Connection> connection_;
  Handle file_;
  Result<> state_;
  std::vector<Storage> storage_;
  std::size_t next_storage_ = 0;
  std::deque<Piece> unsent_;
  std::deque<Write> writes_;
  std::vector<Piece> written_;
  std::size_t written_bytes_ = 0;
  std::vector<Piece> committing_;
  std::optional<Pending<COMMIT3res>> commit_;
};

}  // namespace detail

Writer::Writer(std::unique_ptr<detail::WritePipeline> pipeline) : pipeline_(std::move(pipeline)) {}
Writer::Writer(Writer&& other) noexcept = default;
Writer& Writer::operator=(Writer&& other) noexcept = default;
Writer::~Writer() = default;

Result<> Writer::write(std::uint64_t offset, Bytes data) {
  return pipeline_->run([&] { pipeline_->write(offset, data); });
}

Result<std::uint64_t> Writer::write_from(std::uint64_t offset, const Source& source) {
  std::uint64_t size = 0;
  const Result<> written = pipeline_->run([&] { size = pipeline_->write_from(offset, source); });
  if (!written) return written.error();
  return size;
}

Result<> Writer::commit() {
  return pipeline_->run([&] { pipeline_->commit(); });
}

Writer Mount::writer(const Handle& file) const {
  return Writer(std::make_unique<detail::WritePipeline>(connection_, file));
}

Result<> Mount::write(const Handle& file, std::uint64_t offset, Bytes data) const {
  Writer pipeline = writer(file);
  const Result<> written = pipeline.write(offset, data);
  return written ? pipeline.commit() : written;
}

}  // namespace rdmarpc::nfs
