#pragma once

#include <boost/container/small_vector.hpp>

#include "nfs/server/v4/values.h"

namespace rdmarpc::nfs::v4 {

/// A COMPOUND's results, as a slot keeps them for a call that is sent again.
struct SavedResults {
  struct Item {
    std::size_t position = 0;  ///< Of its length word.
    std::size_t size = 0;
  };

  std::vector<std::byte> bytes;  ///< Empty if they were not kept.
  std::vector<Item> bulk;
};

/// A COMPOUND's results while they are made. Unlike a Request's, they can be changed, since the
/// status and the count come first, and an operation that fails takes back what it has written.
class Results final : public Encoder {
 public:
  /// The request gives it memory.
  Results(Request& request, const label4& tag);

  void bulk_pieces(std::span<const Bytes> pieces) override;
  void begin_operation(std::uint32_t number);
  /// Takes back what the operation has written after its status.
  void drop_body();
  void set_status(nfsstat4 status);
  /// For a COMPOUND that has no results of an operation.
  void set_overall_status(nfsstat4 status) { patch(0, status); }
  /// Takes the place of all that is there.
  void load(const SavedResults& saved);

  [[nodiscard]] std::uint32_t count() const { return count_; }
  /// As they would be on TCP.
  [[nodiscard]] std::size_t size() const;
  /// How many more bytes the transport can carry, apart from bulk items that have a chunk. It is
  /// negative if there are too many.
  [[nodiscard]] std::int64_t room() const;
  /// For the next bulk item, before which `before` more bytes will be written.
  [[nodiscard]] std::size_t room_for_bulk(std::size_t before) const;

  void save(SavedResults& saved) const;
  void send(Encoder& out) const;

 private:
  struct Item {
    std::size_t position = 0;  ///< Where its length word belongs.
    Bytes data;
  };

  MutableBytes grow(std::size_t size) override;
  void patch(std::size_t position, std::uint32_t word);

  Request& request_;
  std::array<std::byte, 512> first_memory_;
  MutableBytes memory_ = first_memory_;
  boost::container::small_vector<Item, 1> items_;
  std::size_t count_position_ = 0;
  std::uint32_t count_ = 0;
  std::size_t body_position_ = 0;  ///< Of the latest operation.
};

}  // namespace rdmarpc::nfs::v4
