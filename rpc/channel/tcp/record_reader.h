#pragma once

#include <array>
#include <optional>

#include "transport/stream/read_ahead.h"
#include "transport/stream/stream.h"

namespace rdmarpc::channel {

/// Joins a stream's fragments into records (RFC 5531, 11). Large ones are received in place.
class RecordReader {
 public:
  /// A record of up to this size is not announced if it is whole at hand.
  static constexpr std::size_t kSmallBytes = 4 * kKiB;

  /// How much of a large record divert() sees.
  static constexpr std::size_t kHeadBytes = kKiB;

  /// A part of a record that goes to other memory. It starts within the head, and ends beyond it.
  struct Diversion {
    std::size_t start = 0;
    MutableBytes memory;
  };

  class Target {
   public:
    /// If not, the reader keeps what it has read until the next pump().
    [[nodiscard]] virtual bool wants_record() const = 0;
    /// The record lies in `storage`, which may be taken. If that is empty, it must be copied.
    virtual void on_record(transport::Buffer& storage, Bytes record) = 0;
    /// The record will have at least `bytes`, which is all of it if `final`. None of those are read
    /// unless wants_record() still holds.
    virtual void on_announced(std::size_t bytes, bool final) = 0;
    /// For a large record in one fragment, of `bytes` in all. on_record() then gets it without the
    /// diverted part and its pad.
    virtual std::optional<Diversion> divert(Bytes /*head*/, std::size_t /*bytes*/) { return {}; }
    /// A record of `bytes`, which is over the limit, has been read and thrown away, but for its
    /// `head`. Returns whether that is the start of an RPC message. If not, the stream fails.
    virtual bool on_oversized(Bytes head, std::uint64_t bytes) = 0;
    virtual void on_failed(Error error) = 0;

   protected:
    ~Target() = default;
  };

  RecordReader(transport::Context& context, std::uint32_t limit, Target& target,
               bool diverts = false)
      : context_(context), limit_(limit), diverts_(diverts), target_(target) {}

  /// Returns whether any bytes came.
  bool pump(transport::Stream& stream);
  /// The diverted memory is never touched again, and the record is thrown away.
  void give_up_diversion();

 private:
  void parse();
  bool take_small_record();
  void begin_fragment(std::uint32_t mark);
  void make_room(std::size_t length);
  void end_record();
  bool next_part();
  void skip(std::size_t length);
  void fail_as_not_rpc(std::uint64_t bytes);

  /// A record that is being thrown away, so that it fails one call and not the connection.
  struct Oversized {
    std::uint64_t bytes = 0;
    std::size_t unskipped = 0;         ///< Of its current fragment.
    std::array<std::byte, 12> head{};  ///< The XID, the type, and one word more.
    std::size_t head_bytes = 0;

    void add_to_head(Bytes next);
  };

  transport::Context& context_;
  std::uint32_t limit_;
  bool diverts_;
  Target& target_;
  transport::ReadAhead read_ahead_;
  transport::Buffer stage_;
  Bytes unparsed_;

  std::array<std::byte, 4> mark_{};
  MutableBytes unfilled_ = mark_;         ///< The rest of the mark or of the fragment.
  std::optional<std::size_t> announced_;  ///< A fragment that has no buffer until it is wanted.
  bool in_fragment_ = false;
  bool last_fragment_ = true;
  transport::Buffer record_;
  std::size_t record_bytes_ = 0;
  std::optional<Oversized> oversized_;

  /// Which part of its record `unfilled_` is.
  enum class Part : std::uint8_t { kLast, kHead, kDiverted, kUnwanted };
  Part part_ = Part::kLast;
  Diversion diversion_;
  std::size_t pad_bytes_ = 0;  ///< They are received at the diversion's start, and then removed.
};

/// Gives a call's record the bytes that on_record() got, and returns where they now are.
inline Bytes keep_record(transport::BufferPool& pool, transport::Buffer& storage, Bytes record,
                         transport::Buffer& keeper) {
  if (storage) {
    keeper = std::move(storage);
    return record;
  }
  const MutableBytes copy = pool.fill(keeper, record.size());
  copy_bytes(record, copy);
  return copy;
}

}  // namespace rdmarpc::channel
