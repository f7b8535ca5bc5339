#pragma once

#include <memory>

#include "transport/context.h"
#include "transport/memory/free_list.h"

namespace rdmarpc::channel {

/// Reuses the records of calls, so that a call needs no allocation. For any thread. A record is
/// never freed before the recycler, which lives until it is closed and the last record is back.
///
/// T derives from Recycler<T>::Record, is made from a loop and a pool, and has a reset().
template <typename T>
class Recycler : public std::enable_shared_from_this<Recycler<T>> {
 public:
  class Record {
    friend class Recycler;
    /// A spare on the loop's own list keeps this, which saves two atomic operations a call.
    std::shared_ptr<Recycler> home_;
    bool taken_on_loop_ = false;
  };

  struct GiveBack {
    void operator()(T* record) const {
      Recycler& home = *record->home_;
      if (home.loop_->is_inherited()) return;
      record->reset();
      if (record->taken_on_loop_ && home.loop_->is_current() && !home.closed_ &&
          home.free_.has_local_room()) {
        return home.free_.give_back(std::unique_ptr<T>(record), true);
      }
      const std::shared_ptr<Recycler> last_use = std::move(record->home_);
      home.free_.give_back(std::unique_ptr<T>(record), false);
    }
  };
  using Handle = std::unique_ptr<T, GiveBack>;

  explicit Recycler(const transport::Context& context) : loop_(context.loop), pool_(context.pool) {}

  Handle take() {
    const bool on_loop = loop_->is_current();
    std::optional<std::unique_ptr<T>> record = free_.take(on_loop);
    if (!record) {
      record = std::make_unique<T>(loop_, *pool_);
      free_.expect(1);
    }
    if (!(*record)->home_) (*record)->home_ = this->shared_from_this();
    (*record)->taken_on_loop_ = on_loop;
    return Handle(record->release());
  }

  /// For the loop's thread, by an owner.
  void close() {
    closed_ = true;
    for (const std::unique_ptr<T>& spare : free_.local()) spare->home_.reset();
  }

 private:
  std::shared_ptr<transport::Loop> loop_;
  std::shared_ptr<transport::BufferPool> pool_;
  transport::FreeList<std::unique_ptr<T>> free_;
  bool closed_ = false;
};

}  // namespace rdmarpc::channel
