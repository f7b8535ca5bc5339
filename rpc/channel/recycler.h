#pragma once

#include <memory>

#include "transport/context.h"
#include "transport/free_list.h"

namespace rdmarpc::channel {

/// Reuses the records of calls, so that a call needs no allocation. For any thread. A record is
/// never freed before the recycler, which lives until the last record has come back.
///
/// T derives from Recycler<T>::Record, is made from a loop and a pool, and has a reset().
template <typename T>
class Recycler : public std::enable_shared_from_this<Recycler<T>> {
 public:
  class Record {
    friend class Recycler;
    std::shared_ptr<Recycler> home_;
    bool taken_on_loop_ = false;
  };

  struct GiveBack {
    void operator()(T* record) const {
      record->reset();
      const std::shared_ptr<Recycler> home = std::move(record->home_);
      const bool stayed_on_loop = record->taken_on_loop_ && home->loop_->is_current();
      home->free_.give_back(std::unique_ptr<T>(record), stayed_on_loop);
    }
  };
  using Handle = std::unique_ptr<T, GiveBack>;

  explicit Recycler(const transport::Context& context) : loop_(context.loop), pool_(context.pool) {}

  Handle take() {
    const bool on_loop = loop_->is_current();
    std::optional<std::unique_ptr<T>> record = free_.take(on_loop);
    if (!record) record = std::make_unique<T>(loop_, *pool_);
    (*record)->home_ = this->shared_from_this();
    (*record)->taken_on_loop_ = on_loop;
    return Handle(record->release());
  }

 private:
  std::shared_ptr<transport::Loop> loop_;
  std::shared_ptr<transport::BufferPool> pool_;
  transport::FreeList<std::unique_ptr<T>> free_;
};

}  // namespace rdmarpc::channel
