#pragma once

#include <array>
#include <optional>

#include "transport/read_ahead.h"
#include "transport/stream.h"

namespace rdmarpc::channel {

/// Joins a stream's fragments into records (RFC 5531, 11). Large ones are received in place.
class RecordReader {
 public:
  class Target {
   public:
    /// If not, the reader keeps what it has read until the next pump().
    [[nodiscard]] virtual bool wants_record() const = 0;
    virtual void on_record(transport::Buffer storage, Bytes record) = 0;
    /// The record will have at least `bytes`, which is all of it if `final`. None of those are read
    /// unless wants_record() still holds.
    virtual void on_announced(std::size_t bytes, bool final) = 0;
    virtual void on_failed(Error error) = 0;

   protected:
    ~Target() = default;
  };

  RecordReader(transport::Context& context, std::uint32_t limit, Target& target)
      : context_(context), limit_(limit), target_(target) {}

  /// Returns whether any bytes came.
  bool pump(transport::Stream& stream);

 private:
  void parse();
  void begin_fragment(std::uint32_t mark);
  void make_room(std::size_t length);

  transport::Context& context_;
  std::uint32_t limit_;
  Target& target_;
  transport::ReadAhead read_ahead_;
  transport::Buffer stage_;
  Bytes unparsed_;

  std::array<std::byte, 4> mark_{};
  MutableBytes unfilled_ = mark_;         ///< The rest of the mark or of the fragment.
  std::optional<std::size_t> announced_;  ///< A fragment that has no buffer until it is wanted.
  bool in_fragment_ = false;
  bool last_fragment_ = false;
  transport::Buffer record_;
  std::size_t record_bytes_ = 0;
};

}  // namespace rdmarpc::channel
