#pragma once

#include <vector>

#include <boost/container/small_vector.hpp>

#include "transport/loop/fifo.h"
#include "transport/provider.h"
#include "transport/verbs/keys.h"

namespace rdmarpc::verbs {

/// A verbs queue pair with its completion queue, Receive buffers and keys: the data path.
/// Destroying it ends all access to memory.
class WorkQueues {
 public:
  class Owner {
   public:
    virtual void on_receive(Bytes message, std::optional<std::uint32_t> invalidated) = 0;
    virtual void on_complete(transport::WorkId id) = 0;
    virtual void on_failed(Error error) = 0;
    [[nodiscard]] virtual bool stopped() const = 0;

   protected:
    ~Owner() = default;
  };

  WorkQueues(transport::Context& context, std::shared_ptr<Domain> domain, Owner& owner);
  WorkQueues(const WorkQueues&) = delete;
  WorkQueues& operator=(const WorkQueues&) = delete;
  ~WorkQueues();

  /// Creates the queue pair in `id`, and posts the first Receives.
  Result<transport::Capabilities> open(rdma_cm_id& id, const transport::QueuePairOptions& options);
  /// Starts to deliver completions.
  Result<> watch();
  /// Returns whether there were any completions.
  bool poll();

  [[nodiscard]] const Device& device() const { return domain_->device(); }
  transport::BufferPool& sink_pool();
  Keys& keys() { return *keys_; }
  void post_receives(std::uint32_t count);
  void post(transport::WorkId id, std::span<const transport::WorkRequest> chain);

 private:
  struct Chain {
    transport::WorkId id = 0;
    boost::container::small_vector<Region, 2> regions;
  };

  template <typename Work>
  void fail_if_out_of_memory(Work work) {
    if (!transport::had_memory(work)) owner_.on_failed(transport::out_of_memory());
  }
  void make_own_sinks();
  void free_idle_sinks();
  Result<> create_queues(rdma_cm_id& id, transport::Capabilities& capabilities);
  Result<> translate(const transport::WorkRequest& request, Chain& chain);
  Result<> translate_key_request(const transport::WorkRequest& request);
  void flush();
  void flush_receives();
  void flush_sends();
  void on_channel_event();
  void on_completion(const ibv_wc& completion);
  [[nodiscard]] MutableBytes receive_slot(std::uint64_t slot) const;

  transport::Context& context_;
  Owner& owner_;
  std::shared_ptr<Domain> domain_;
  std::shared_ptr<transport::BufferPool> sink_pool_;
  std::optional<Registrations> own_sinks_;

  transport::Buffer receive_memory_;
  OwnRegion receive_region_;
  std::uint32_t receive_bytes_ = 0;
  std::vector<std::uint64_t> free_slots_;
  std::uint32_t receives_due_ = 0;

  std::vector<Chain> chains_;
  std::vector<std::uint64_t> free_chains_;
  transport::Fifo<std::uint64_t> local_completions_;
  /// Gathered for the next doorbell; each request has the scatter entry of the same index.
  std::vector<ibv_send_wr> sends_;
  std::vector<ibv_sge> send_entries_;
  std::uint32_t max_inline_ = 0;

  CompletionChannel channel_;
  CompletionQueue cq_;
  CmQueuePair qp_;
  std::unique_ptr<Keys> keys_;  ///< rxe refuses to destroy a queue pair while a window is bound.
  transport::Watch watch_;
  transport::Poller poller_;
  transport::Task flusher_;
  transport::Timer sinks_idle_;
};

}  // namespace rdmarpc::verbs
