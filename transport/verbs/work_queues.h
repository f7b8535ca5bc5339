#pragma once

#include <vector>

#include "transport/loop/fifo.h"
#include "transport/provider.h"
#include "transport/verbs/keys.h"
#include "transport/verbs/local_memory.h"
#include "transport/verbs/queue_sizes.h"

namespace rdmarpc::verbs {

/// A verbs queue pair with its completion queue, Receive buffers and keys: the data path.
/// Destroying it ends all access to memory.
class WorkQueues final : Adapter::User {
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

  WorkQueues(transport::Context& context, Domain& domain,
             const transport::QueuePairOptions& options, Owner& owner);
  WorkQueues(const WorkQueues&) = delete;
  WorkQueues& operator=(const WorkQueues&) = delete;
  ~WorkQueues();

  /// Creates the queue pair in `id`, and posts the first Receives.
  Result<transport::Capabilities> open(rdma_cm_id& id, const transport::QueuePairOptions& options);
  /// Starts to deliver completions.
  Result<> watch();
  /// Delivers what has completed, and then any fault that the device has reported.
  void look_for_cause();

  /// For the queues and Receives.
  [[nodiscard]] std::uint64_t pinned_bytes() const {
    return pinned_queues_.bytes() + receive_region_.get_deleter().pinned.bytes();
  }
  transport::BufferPool& sink_pool() { return local_memory_.sink_pool(); }
  Keys& keys() { return *keys_; }
  void post_receives(std::uint32_t count);
  void post(transport::WorkId id, std::span<const transport::WorkRequest> chain);

 private:
  struct Chain {
    transport::WorkId id = 0;
    std::vector<LocalMemory::Loan> loans;
  };

  template <typename Work>
  void fail_if_out_of_memory(Work work) {
    if (!transport::had_memory(work)) owner_.on_failed(transport::out_of_memory());
  }
  [[nodiscard]] const Device& device() const { return domain_.device(); }
  Result<> create_queues(rdma_cm_id& id, const QueueSizes& sizes);
  Result<> arm();
  void on_fault(Error fault) override;
  Result<> translate(const transport::WorkRequest& request, Chain& chain);
  Result<> translate_key_request(const transport::WorkRequest& request);
  void describe_nothing(ibv_send_wr& send, ibv_sge& entry) const;
  void skip_needless_invalidations();
  void flush();
  void flush_receives();
  void flush_sends();
  void on_channel_event();
  /// Returns whether there were any completions.
  bool poll();
  void on_failed_completion(ibv_wc_status status);
  void on_completion(const ibv_wc& completion);
  [[nodiscard]] MutableBytes receive_slot(std::uint64_t slot) const;

  transport::Context& context_;
  Owner& owner_;
  Domain& domain_;
  LocalMemory local_memory_;
  bool is_watching_ = false;
  std::optional<Error> fault_;  ///< From an asynchronous event.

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
  bool has_invalidations_ = false;  ///< Among those.
  std::uint32_t max_inline_ = 0;

  transport::PinnedMemory::Share pinned_queues_;
  CompletionChannel channel_;
  CompletionQueue cq_;
  CmQueuePair qp_;
  std::unique_ptr<Keys> keys_;  ///< rxe refuses to destroy a queue pair while a window is bound.
  transport::Watch watch_;
  transport::Poller poller_;
  transport::Task flusher_;
};

}  // namespace rdmarpc::verbs
