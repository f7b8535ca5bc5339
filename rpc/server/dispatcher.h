#pragma once

#include <map>
#include <tuple>

#include <rdmarpc/server.h>

#include "rpc/channel/server_channel.h"
#include "rpc/runtime/runtime.h"
#include "rpc/server/loop_shares.h"
#include "rpc/server/reply_cache.h"
#include "rpc/server/workers.h"

namespace rdmarpc::detail {

/// Takes a call to its handler, or gives it the rejection that RFC 5531 names.
/// For the loop's thread, but for the last three functions.
class Dispatcher {
 public:
  /// `report` is told, on any thread, of each exception from a handler.
  Dispatcher(Runtime& runtime, const LoopShares& shares, std::function<void(std::string)> report)
      : report_(std::move(report)),
        cache_(std::make_shared<ReplyCache>(runtime.context().loop, shares.replies,
                                            [this](channel::ServerCall& call, Request request) {
                                              route(call, std::move(request));
                                            })),
        quota_(shares.workers),
        workers_(runtime.loop(), quota_, runtime.executor()),
        in_order_(runtime.loop(), std::make_shared<WorkerQuota>(), runtime.executor()) {}

  void set_limits(std::uint32_t workers, ReplyCache::Bounds cache, bool measures_time);
  /// Without a number, the handler gets the procedures that have none of their own.
  /// False if there is such a handler already.
  bool add(std::uint32_t program, std::uint32_t version, std::optional<std::uint32_t> number,
           std::shared_ptr<Server::Handler> handler, RunOn place);
  /// False if the procedure has no handler of its own.
  bool configure(const Procedure& procedure, std::shared_ptr<ProcedureOptions> options);
  [[nodiscard]] const ReplyCache& cache() const { return *cache_; }
  [[nodiscard]] std::vector<ProcedureStatistics> statistics() const;
  /// See ProcedureOptions::turn_away.
  bool turns_away(channel::ServerCall& call, Bytes head);
  /// The first step, for a call whose message is whole.
  channel::CallNeeds read_header(channel::ServerCall& call);
  /// Whether its procedure's replies are cached, which says that it changes something.
  [[nodiscard]] bool is_unsafe_to_repeat(const channel::ServerCall& call);
  /// The second step, once the call has what it needs.
  void dispatch(channel::ServerCallHandle lent);

  /// For the waiting calls of a connection that has closed.
  void drop_orphans();
  /// Runs what the handler gave to Request::on_caller_gone(), which may end the call.
  void tell_caller_is_gone(channel::ServerCall& call) const;
  /// Drops all calls that wait, and the cached replies.
  void cancel();
  [[nodiscard]] std::uint64_t calls() const { return calls_.load(std::memory_order_relaxed); }
  bool is_own_thread() { return workers_.is_own_thread() || in_order_.is_own_thread(); }
  bool wait_idle(transport::Duration time);

 private:
  using Key = std::tuple<std::uint32_t, std::uint32_t, std::uint64_t>;
  struct Entry {
    std::shared_ptr<Server::Handler> handler;  ///< With the other loops, as are the options.
    RunOn place = RunOn::kLoop;
    std::shared_ptr<ProcedureOptions> options = std::make_shared<ProcedureOptions>();
    mutable ProcedureStatistics statistics{};
    std::unique_ptr<channel::Pace> pace = std::make_unique<channel::Pace>();
  };

  /// Each call is looked up twice, and the next is often to the same procedure.
  const Entry* find(const Procedure& procedure) {
    if (last_found_ != nullptr && procedure == last_sought_) return last_found_;
    last_sought_ = procedure;
    return last_found_ = search(procedure);
  }
  [[nodiscard]] const Entry* search(const Procedure& procedure) const;
  /// Nothing for procedure 0 of a version that is served.
  [[nodiscard]] std::optional<Rejection> why_missing(const Procedure& procedure) const;
  void route(channel::ServerCall& call, Request request);
  void give_to_worker(const Entry& entry, channel::ServerCall& call, Request request);
  void answer_unhandled(channel::ServerCall& call, Request request);
  void take_shortcut(const Entry& entry, channel::ServerCall& call, Request& request) const;
  void run(const Entry& entry, channel::ServerCall& call, Request request) const;
  /// Runs the application's code, and reports what that throws.
  template <typename Code>
  void guard(Procedure called, Code code) const;

  std::function<void(std::string)> report_;
  std::map<Key, Entry> handlers_;
  std::map<Key, ProcedureStatistics>
      null_statistics_;  ///< Of the versions that answer by themselves.
  ProcedureStatistics other_statistics_;
  bool measures_time_ = false;
  std::atomic<std::uint64_t> calls_ = 0;
  Procedure last_sought_;
  const Entry* last_found_ = nullptr;
  std::shared_ptr<ReplyCache> cache_;
  std::shared_ptr<WorkerQuota> quota_;
  Workers workers_;
  Workers in_order_;
};

}  // namespace rdmarpc::detail
