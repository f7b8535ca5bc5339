#include "rpc/server/dispatcher.h"

#include <fmt/format.h>

#include "proto/text.h"
#include "rpc/channel/settings.h"

namespace rdmarpc::detail {
namespace {

constexpr std::uint64_t kAnyProcedure = UINT64_MAX;
/// A client may send one-way calls and close. On the one ordered thread, no later call can overtake
/// them.
constexpr std::size_t kMaxOrderedOrphans = 4096;

}  // namespace

void Dispatcher::set_limits(std::uint32_t workers, ReplyCache::Bounds cache, bool measures_time) {
  quota_->set_most(workers);
  cache_->set_bounds(cache);
  measures_time_ = measures_time;
}

bool Dispatcher::add(std::uint32_t program, std::uint32_t version,
                     std::optional<std::uint32_t> number, std::shared_ptr<Server::Handler> handler,
                     RunOn place) {
  const Key key{program, version, number ? *number : kAnyProcedure};
  Entry entry{std::move(handler), place};
  if (number) entry.statistics.procedure = {program, version, *number};
  last_found_ = nullptr;
  return handlers_.try_emplace(key, std::move(entry)).second;
}

bool Dispatcher::configure(const Procedure& procedure, std::shared_ptr<ProcedureOptions> options) {
  const auto found = handlers_.find({procedure.program, procedure.version, procedure.number});
  if (found != handlers_.end()) found->second.options = std::move(options);
  return found != handlers_.end();
}

const Dispatcher::Entry* Dispatcher::search(const Procedure& procedure) const {
  for (const std::uint64_t number : {std::uint64_t{procedure.number}, kAnyProcedure}) {
    const auto found = handlers_.find({procedure.program, procedure.version, number});
    if (found != handlers_.end()) return &found->second;
  }
  return nullptr;
}

bool Dispatcher::turns_away(channel::ServerCall& call, Bytes head) {
  const std::optional<Procedure> procedure = proto::peek_procedure(head);
  const Entry* const entry = procedure ? find(*procedure) : nullptr;
  if (entry == nullptr || !entry->options->turn_away) return false;
  channel::Handling& handling = call.handling;
  XdrReader args(head);
  // A client would send such a call anew, while its original may still take effect.
  if (proto::decode_call(args, handling.header) || cache_->may_know(call)) return false;
  proto::encode_success(handling.reply, handling.header.xid);
  bool is_refused = false;
  guard(*procedure, [&] {
    is_refused = entry->options->turn_away(*call.inbound.peer.get(), args, handling.reply);
  });
  if (!is_refused) {
    handling.reply.clear();
    return false;
  }
  calls_.store(calls() + 1, std::memory_order_relaxed);
  handling.statistics = &entry->statistics;
  handling.failed = true;
  return true;
}

channel::CallNeeds Dispatcher::read_header(channel::ServerCall& call) {
  channel::Handling& handling = call.handling;
  handling.arguments = XdrReader(call.inbound.message);
  handling.bad_header = proto::decode_call(handling.arguments, handling.header);
  const Entry* const entry = handling.bad_header ? nullptr : find(handling.header.procedure);
  if (entry == nullptr) return {};

  channel::CallNeeds needs{.in_order = entry->place == RunOn::kInOrder};
  if (entry->options->reply_bytes && !call.inbound.scheme->is_rdma()) {
    guard(handling.header.procedure, [&] {
      needs.reply_bytes =
          std::min(entry->options->reply_bytes(handling.arguments), channel::kMaxMessageBytes);
    });
  }
  return needs;
}

bool Dispatcher::is_unsafe_to_repeat(const channel::ServerCall& call) {
  if (call.handling.bad_header) return false;
  const Entry* const entry = find(call.handling.header.procedure);
  return entry != nullptr && entry->options->cache_replies;
}

void Dispatcher::dispatch(channel::ServerCallHandle lent) {
  channel::ServerCall& call = *lent;
  Request request(lent.release());
  channel::Handling& handling = call.handling;
  // A client's request for a grant is no call of the application's, and its rejection no error.
  if (handling.bad_header || handling.header.procedure != channel::kGrantRequest) {
    calls_.store(calls() + 1, std::memory_order_relaxed);  // It has only this writer.
    handling.statistics = &other_statistics_;
  }
  if (handling.bad_header) return std::move(request).reject(*handling.bad_header);
  if (!call.inbound.chunks_agree) return std::move(request).reject(Status::kGarbageArgs);

  proto::encode_success(handling.reply, handling.header.xid);
  route(call, std::move(request));
}

void Dispatcher::route(channel::ServerCall& call, Request request) {
  const Entry* const entry = find(call.handling.header.procedure);
  if (entry == nullptr) return answer_unhandled(call, std::move(request));
  if (entry->statistics.procedure) call.handling.statistics = &entry->statistics;
  if (entry->options->cache_replies && cache_->intercept(call, request)) return;
  if (entry->options->shortcut) take_shortcut(*entry, call, request);
  if (!request) return;
  if (entry->place == RunOn::kLoop) return run(*entry, call, std::move(request));
  give_to_worker(*entry, call, std::move(request));
}

void Dispatcher::give_to_worker(const Entry& entry, channel::ServerCall& call, Request request) {
  Workers& workers = entry.place == RunOn::kWorker ? workers_ : in_order_;
  call.progress.wait_for_worker();
  try {
    workers.submit(
        call, *entry.pace,
        [this, &entry, &call, measures = measures_time_, request = std::move(request)]() mutable {
          call.progress.got_worker(measures ? call.loop->now() - call.progress.stage_began()
                                            : transport::Duration());
          run(entry, call, std::move(request));
        });
  } catch (const std::system_error& error) {
    report_(fmt::format("cannot start a worker: {}", error.what()));
  }
}

void Dispatcher::answer_unhandled(channel::ServerCall& call, Request request) {
  const Procedure& procedure = call.handling.header.procedure;
  if (const auto rejection = why_missing(procedure)) return std::move(request).reject(*rejection);
  call.handling.statistics = &null_statistics_[{procedure.program, procedure.version, 0}];
  call.handling.statistics->procedure = procedure;
  std::move(request).reply();
}

std::vector<ProcedureStatistics> Dispatcher::statistics() const {
  std::vector<ProcedureStatistics> all{other_statistics_};
  for (const auto& [key, statistics] : null_statistics_) all.push_back(statistics);
  for (const auto& [key, entry] : handlers_) all.push_back(entry.statistics);
  return all;
}

template <typename Code>
void Dispatcher::guard(Procedure called, Code code) const {
  const auto report = [&](std::string_view what) {
    transport::had_memory([&] {
      report_(fmt::format("procedure {} of program {}, version {}, threw {}", called.number,
                          called.program, called.version, in_quotes(what)));
    });
  };
  try {
    code();
  } catch (const std::exception& error) {
    report(error.what());
  } catch (...) {
    report("something that is not a std::exception");
  }
}

void Dispatcher::take_shortcut(const Entry& entry, channel::ServerCall& call,
                               Request& request) const {
  const XdrReader unread = call.handling.arguments;
  call.handling.started = true;
  guard(request.procedure(), [&] { entry.options->shortcut(request); });
  if (!request) return;
  call.handling.started = false;
  call.handling.arguments = unread;
  call.handling.reply.clear();
  call.handling.scratch.clear();
  proto::encode_success(call.handling.reply, call.handling.header.xid);
}

void Dispatcher::run(const Entry& entry, channel::ServerCall& call, Request request) const {
  call.handling.started = true;
  guard(request.procedure(), [&] { (*entry.handler)(std::move(request)); });
}

std::optional<Rejection> Dispatcher::why_missing(const Procedure& procedure) const {
  const auto nearest = handlers_.lower_bound({procedure.program, procedure.version, 0});
  if (nearest != handlers_.end() && std::get<0>(nearest->first) == procedure.program &&
      std::get<1>(nearest->first) == procedure.version) {
    if (procedure.number == 0) return std::nullopt;
    return Rejection{.status = Status::kProcUnavail};
  }
  const auto first = handlers_.lower_bound({procedure.program, 0, 0});
  const auto end = handlers_.upper_bound({procedure.program, UINT32_MAX, kAnyProcedure});
  if (first == end) return Rejection{.status = Status::kProgUnavail};
  return Rejection{.status = Status::kProgMismatch,
                   .low = std::get<1>(first->first),
                   .high = std::get<1>(std::prev(end)->first)};
}

void Dispatcher::drop_orphans() {
  workers_.drop_orphans(0);
  in_order_.drop_orphans(kMaxOrderedOrphans);
}

void Dispatcher::tell_caller_is_gone(channel::ServerCall& call) const {
  if (channel::CallerPresence::Action action = call.caller.leave()) {
    guard(call.handling.header.procedure, std::move(action));
  }
}

void Dispatcher::cancel() {
  cache_->close();
  workers_.cancel();
  in_order_.cancel();
}

bool Dispatcher::wait_idle(transport::Duration time) {
  return workers_.wait_idle(time) && in_order_.wait_idle(time);
}

}  // namespace rdmarpc::detail
