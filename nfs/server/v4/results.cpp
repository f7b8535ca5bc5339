#include "nfs/server/v4/results.h"

#include "proto/bytes.h"

namespace rdmarpc::nfs::v4 {

// NOLINTNEXTLINE(*-member-init): only what has been written of the memory is read.
Results::Results(Request& request, const label4& tag) : request_(request) {
  restart(memory_);
  u32(NFS4_OK);
  opaque(bytes_of(tag));
  count_position_ = written().size();
  u32(0);
}

MutableBytes Results::grow(std::size_t size) {
  const MutableBytes larger = request_.allocate(std::bit_ceil(size));
  copy_bytes(written(), larger);
  return memory_ = larger;
}

void Results::patch(std::size_t position, std::uint32_t word) { store_be(memory_, position, word); }

void Results::bulk_pieces(std::span<const Bytes> pieces) {
  if (require(pieces.size() == 1)) items_.push_back({written().size(), pieces.front()});
}

void Results::begin_operation(std::uint32_t number) {
  words(number, NFS4_OK);
  body_position_ = written().size();
  patch(count_position_, ++count_);
}

void Results::drop_body() {
  while (!items_.empty() && items_.back().position >= body_position_) items_.pop_back();
  restart(memory_);
  extend(body_position_);  // This keeps all but the last word, which is the status.
}

void Results::set_status(nfsstat4 status) {
  patch(body_position_ - 4, status);
  set_overall_status(status);
}

std::size_t Results::size() const {
  std::size_t size = written().size();
  for (const Item& item : items_) size += 4 + xdr_padded(item.data.size());
  return size;
}

std::int64_t Results::room() const {
  std::size_t used = size();
  for (std::size_t i = 0; i < items_.size(); ++i)
    used -= request_.bulk_room(i) ? xdr_padded(items_[i].data.size()) : 0;
  return static_cast<std::int64_t>(request_.room()) - static_cast<std::int64_t>(used);
}

std::size_t Results::room_for_bulk(std::size_t before) const {
  const std::int64_t left = room() - static_cast<std::int64_t>(before + 4);
  return request_.bulk_room(items_.size())
      .value_or(static_cast<std::size_t>(std::max<std::int64_t>(left, 0)) & ~std::size_t{3});
}

void Results::send(Encoder& out) const {
  std::size_t done = 0;
  for (const Item& item : items_) {
    out.fixed(written().subspan(done, item.position - done));
    out.bulk(item.data);
    done = item.position;
  }
  out.fixed(written().subspan(done));
  out.require(ok());
}

void Results::save(SavedResults& saved) const {
  struct Flat final : Encoder {
    explicit Flat(SavedResults& target) : saved(target) { restart(saved.bytes); }
    void bulk_pieces(std::span<const Bytes> pieces) override {
      saved.bulk.push_back({written().size(), pieces.front().size()});
      opaque(pieces.front());
    }
    SavedResults& saved;
  };
  saved.bulk.clear();
  saved.bytes.resize(size());
  Flat flat(saved);
  send(flat);
}

void Results::load(const SavedResults& saved) {
  const MutableBytes copy = request_.allocate(saved.bytes.size());
  copy_bytes(saved.bytes, copy);
  restart(memory_);
  std::size_t done = 0;
  for (const SavedResults::Item& item : saved.bulk) {
    fixed(copy.subspan(done, item.position - done));
    bulk(copy.subspan(item.position + 4, item.size));
    done = item.position + 4 + xdr_padded(item.size);
  }
  fixed(copy.subspan(done));
}

}  // namespace rdmarpc::nfs::v4
