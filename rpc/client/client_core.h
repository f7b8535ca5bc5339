#pragma once

#include <list>

#include "rpc/client/client_connection.h"
#include "rpc/client/result_memory.h"
#include "rpc/runtime/runtime.h"

namespace rdmarpc::detail {

/// The calls of one of a client's threads: their queue, deadlines and outcomes.
class ClientCore final : public std::enable_shared_from_this<ClientCore>, ClientConnection::Owner {
 public:
  ClientCore(std::shared_ptr<Runtime> runtime, Destination destination,
             const ClientOptions& options, std::shared_ptr<std::atomic<std::uint32_t>> next_xid);

  // For any thread.
  Runtime& runtime() { return *runtime_; }
  [[nodiscard]] bool is_inherited() const { return loop_.is_inherited(); }
  Call prepare(const Procedure& procedure, const AuthSys* credentials);
  Call prepare_pause(transport::Duration time);
  [[nodiscard]] const AuthSys* default_credentials() const {
    return auth_sys_ ? &*auth_sys_ : nullptr;
  }
  [[nodiscard]] const std::shared_ptr<transport::LastingKeys>& lasting_keys() const {
    return destination_.settings.queue_pair.lasting_keys;
  }
  void submit(Call request, Client::Callback done);
  void cancel(CallId id);
  void set_next_xid(std::uint32_t xid) { *next_xid_ = xid; }
  static ClientCore& home_of(const Call& call) { return *call.call_->home; }
  static ClientCore* home_of(CallId id) { return id.call_ != nullptr ? id.call_->home : nullptr; }

  // For the loop's thread.
  /// The future is ready when the first connection stands, or every address has failed.
  std::future<Result<>> open();
  /// All calls fail with `why`, from now on. Only the first reason counts.
  void close(Error why);
  void on_deadline(PendingCall& call);
  void on_warning(Client::WarningHandler handler) { on_warning_ = std::move(handler); }
  void on_connection_lost(UniqueFunction<void()> handler) { on_loss_ = std::move(handler); }
  void warn_later(std::string_view message);
  [[nodiscard]] const std::optional<ConnectionInfo>& info() const { return info_; }
  /// Of a Caller's connection. For any thread, and at any time.
  [[nodiscard]] std::optional<ConnectionInfo> reverse_info() const {
    return destination_.reverse ? std::optional(destination_.reverse->info) : std::nullopt;
  }
  [[nodiscard]] ClientStatistics statistics() const;
  [[nodiscard]] const Paths& paths() const { return paths_; }

 private:
  void on_connected(ConnectionInfo info) override;
  void on_unreachable() override;
  void on_change() override { worker_.schedule(); }
  void on_released(PendingCall& call) override { finish(call); }
  void on_lost(CallList& calls, const Error& why) override;
  void on_retiring(Path& path) override;
  void probe(ClientConnection& connection) override;
  [[nodiscard]] bool has_substitute(const Path& path) const override {
    return paths_.has_substitute(path);
  }
  [[nodiscard]] bool has_waiting_calls() const override {
    return !waiting_.empty() || !set_aside_.empty() || paths_.waiting_calls() > 0;
  }

  void add_connection(Path& path);
  CallHandle take_record();
  PendingCall& adopt(CallHandle handle);
  void start(CallHandle handle);
  void start_pause(PendingCall& call);
  void dispatch();
  void dispatch_bound(Path& path);
  bool send_first(CallList& calls);
  void send(PendingCall& call, ClientConnection& connection);
  void abort_waiting(const Error& why);
  ClientConnection* choose_connection(const PendingCall& call);
  void abort(PendingCall& call, Error why);
  void finish(PendingCall& call);
  void complete_finished();
  void complete_later();
  [[nodiscard]] Result<Reply> outcome_of(CallHandle call);
  void warn_of_large_results(const PendingCall& call);
  void report_loss();

  std::shared_ptr<Runtime> runtime_;
  transport::Loop& loop_;
  std::shared_ptr<channel::Recycler<PendingCall>> records_;
  std::shared_ptr<std::atomic<std::uint64_t>> decoder_copies_;
  std::shared_ptr<std::atomic<std::uint32_t>> next_xid_;
  transport::Duration call_timeout_;
  std::optional<AuthSys> auth_sys_;
  std::uint32_t connection_count_;
  bool wait_out_outages_;

  Destination destination_;
  Paths paths_;
  /// Procedure 0 of the program that was last called, if there are several paths.
  Procedure probe_procedure_{};
  std::list<ClientConnection> connections_;
  /// These lists, and those of the paths and connections, own their calls.
  CallList waiting_;
  CallList set_aside_;  ///< They have waited long for memory, so smaller calls now go past them.
  CallList pausing_;
  CallList finished_;
  CallList completing_;  ///< Their callbacks are due in this round.
  ResultMemory result_memory_;
  bool memory_is_stuck_ = false;
  transport::Timer memory_timer_;
  bool closing_ = false;
  Error why_closed_;
  bool closed_ = false;
  std::optional<std::promise<Result<>>> opening_;
  std::optional<ConnectionInfo> info_;
  ClientStatistics statistics_;
  Client::WarningHandler on_warning_;
  UniqueFunction<void()> on_loss_;
  std::vector<Procedure> warned_of_;
  transport::Task worker_;
};

}  // namespace rdmarpc::detail
