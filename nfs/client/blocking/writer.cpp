// Writer keeps an OpenFile's writes in flight, and their memory until they are committed.
#include <deque>

#include "nfs/client/blocking/connection.h"
#include "nfs/client/replies.h"
#include "proto/bytes.h"

namespace rdmarpc::nfs {
namespace detail {

class WritePipeline {
 public:
  WritePipeline(std::shared_ptr<Connection> connection, Handle file)
      : connection_(std::move(connection)),
        limits_(connection_->mount.limits()),
        file_(connection_->mount.attach({std::move(file)})) {}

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
      const std::size_t size = std::min<std::size_t>(data.size(), limits_.write_bytes);
      add({offset, std::exchange(data, data.subspan(size)).first(size)});
      offset += size;
    }
  }

  std::uint64_t write_from(std::uint64_t offset, const Writer::Source& source) {
    const std::size_t block_bytes = limits_.write_bytes;
    for (std::uint64_t done = 0;;) {
      Storage storage = spare_storage();
      const MutableBytes memory(storage.get(), block_bytes);
      const std::size_t size = std::min(source(memory), block_bytes);
      // Or each small extent of a sparse file would keep a whole block until its commit.
      if (held_ && size < block_bytes / 2) storage = copy_of(memory.first(size));
      const Bytes data(storage.get(), size);
      if (size > 0) add({offset + done, data, std::move(storage)});
      done += size;
      if (size < block_bytes) return done;
    }
  }

  void commit() {
    if (held_ && writes_.empty() && written_.empty() && !commit_) {
      file_.write(held_->offset, held_->data).wait().value();
      held_.reset();
      return;
    }
    send_held();
    while (!writes_.empty()) finish_write();
    start_commit();
    finish_commit();
  }

 private:
  using Storage = std::shared_ptr<std::byte[]>;  // NOLINT(*-c-arrays): it needs no zeroing.

  /// While one batch is being committed, the next is written.
  static constexpr std::size_t kBatchBytes = std::size_t{16} << 20;
  static constexpr std::size_t kBatchPieces = 2048;

  struct Piece {
    std::uint64_t offset = 0;
    Bytes data{};
    Storage storage{};  ///< Null if the data is the caller's.
  };
  struct Write {
    Piece piece;
    Started<> operation;
  };

  static Storage copy_of(Bytes data) {
    Storage copy(new std::byte[data.size()]);
    copy_bytes(data, {copy.get(), data.size()});
    return copy;
  }

  Storage spare_storage() {
    for (std::size_t i = 0; i < storage_.size(); ++i) {
      next_storage_ = (next_storage_ + 1) % storage_.size();
      if (storage_[next_storage_].use_count() == 1) return storage_[next_storage_];
    }
    return storage_.emplace_back(new std::byte[limits_.write_bytes]);
  }

  /// The latest piece is held back: if it is the only one, it needs no COMMIT.
  void add(Piece piece) {
    if (piece.offset > limits_.file_bytes || piece.data.size() > limits_.file_bytes - piece.offset)
      throw Exception(error_for(NFS3ERR_FBIG));
    send_held();
    held_ = std::move(piece);
  }

  void send_held() {
    if (!held_) return;
    const Piece piece = *held_;
    held_.reset();
    if (writes_.size() == limits_.depth(limits_.write_bytes)) finish_write();
    writes_.push_back({piece, Started(file_.write_uncommitted(piece.offset, piece.data))});
  }

  void finish_write() {
    Write write = std::move(writes_.front());
    writes_.pop_front();
    write.operation.get();
    written_bytes_ += write.piece.data.size();
    written_.push_back(std::move(write.piece));
    if (written_bytes_ >= kBatchBytes || written_.size() >= kBatchPieces) start_commit();
  }

  void start_commit() {
    finish_commit();
    if (written_.empty()) return;
    committing_ = std::exchange(written_, {});
    written_bytes_ = 0;
    commit_.emplace(file_.commit());
  }

  void finish_commit() {
    if (!commit_) return;
    commit_->get();
    commit_.reset();
    committing_.clear();
  }

  std::shared_ptr<Connection> connection_;
  Limits limits_;
  OpenFile file_;
  Result<> state_;
  std::vector<Storage> storage_;
  std::size_t next_storage_ = 0;
  std::optional<Piece> held_;
  std::vector<Piece> written_;
  std::size_t written_bytes_ = 0;
  std::vector<Piece> committing_;
  std::deque<Write> writes_;
  std::optional<Started<>> commit_;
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
