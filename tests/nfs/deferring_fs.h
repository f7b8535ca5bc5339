#pragma once

#include <rdmarpc/nfs_file_system.h>

#include <condition_variable>
#include <deque>
#include <thread>

namespace rdmarpc::test {

/// Runs another file system's methods on a thread of its own, after they have returned.
class DeferringFs final : public nfs::FileSystem {
 public:
  using Op = nfs::Operation;
  using Id = nfs::FileId;

  explicit DeferringFs(std::shared_ptr<FileSystem> inner) : inner_(std::move(inner)) {}

  [[nodiscard]] Id root() const override { return inner_->root(); }
  /// So that some answers are put off from the loop, and some from a worker.
  [[nodiscard]] bool tries_without_waiting(nfs::Method /*method*/) const override {
    return ++asked_ % 2 == 0;
  }

  int get_attributes(Op& op, const Id& file, nfs::Metadata& out) override {
    return defer(op, [&] { return inner_->get_attributes(op, file, out); });
  }
  int look_up(Op& op, const nfs::Name& name, nfs::LookUpResult& out) override {
    return defer(op, [&] { return inner_->look_up(op, name, out); });
  }
  int list(Op& op, const Id& directory, std::uint64_t cookie, nfs::Listing& out) override {
    return defer(op, [&, cookie] { return inner_->list(op, directory, cookie, out); });
  }
  int read(Op& op, const Id& file, std::uint64_t offset, std::size_t count,
           nfs::ReadResult& out) override {
    return defer(op, [&, offset, count] { return inner_->read(op, file, offset, count, out); });
  }
  int read_link(Op& op, const Id& link, nfs::ReadResult& out) override {
    return defer(op, [&] { return inner_->read_link(op, link, out); });
  }
  int set_attributes(Op& op, const Id& file, const nfs::Changes& changes,
                     std::optional<nfs::Time> guard, nfs::BeforeAndAfter& out) override {
    return defer(op, [&, guard] { return inner_->set_attributes(op, file, changes, guard, out); });
  }
  int write(Op& op, const Id& file, std::uint64_t offset, Bytes data, bool durable,
            nfs::WriteResult& out) override {
    return defer(op, [&, offset, data, durable] {
      return inner_->write(op, file, offset, data, durable, out);
    });
  }
  int create(Op& op, const nfs::Name& name, const nfs::NewFile& file,
             nfs::CreateResult& out) override {
    return defer(op, [&] { return inner_->create(op, name, file, out); });
  }
  int remove(Op& op, const nfs::Name& name, nfs::BeforeAndAfter& out) override {
    return defer(op, [&] { return inner_->remove(op, name, out); });
  }
  int remove_directory(Op& op, const nfs::Name& name, nfs::BeforeAndAfter& out) override {
    return defer(op, [&] { return inner_->remove_directory(op, name, out); });
  }
  int rename(Op& op, const nfs::Name& from, const nfs::Name& to, nfs::RenameResult& out) override {
    return defer(op, [&] { return inner_->rename(op, from, to, out); });
  }
  int link(Op& op, const Id& file, const nfs::Name& name, nfs::LinkResult& out) override {
    return defer(op, [&] { return inner_->link(op, file, name, out); });
  }

 private:
  template <typename Work>
  int defer(Op& op, Work work) {
    const std::scoped_lock lock(mutex_);
    queue_.emplace_back([work, done = op.later()]() mutable { done(work()); });
    changed_.notify_one();
    return EDOM;  // It must be ignored.
  }

  void run(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    while (changed_.wait(lock, stop, [&] { return !queue_.empty(); })) {
      UniqueFunction<void()> next = std::move(queue_.front());
      queue_.pop_front();
      lock.unlock();
      next();
      lock.lock();
    }
  }

  std::shared_ptr<FileSystem> inner_;
  mutable std::atomic<unsigned> asked_ = 0;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<UniqueFunction<void()>> queue_;
  std::jthread thread_{[this](const std::stop_token& stop) { run(stop); }};
};

}  // namespace rdmarpc::test
