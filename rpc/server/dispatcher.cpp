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
  workers_.set_most_threads(workers);
  cache_->set_bounds(cache);
  measures_time_ = measures_time;
}

bool Dispatcher::add(std::uint32_t program, std::uint32_t version,
                     std::optional<std::uint32_t> number, std::shared_ptr<Server::Handler> handler,
                     RunOn place) {
  const Key key{program, version, number ? *number : kAnyProcedure};
  Entry entry{std::move(handler), place};
  if (number) entry.statistics.procedure = {program, version, *number};
  return handlers_.try_emplace(key, std::move(entry)).second;
}

bool Dispatcher::configure(const Procedure& procedure, std::shared_ptr<ProcedureOptions> options) {
  const auto found = handlers_.find({procedure.program, procedure.version, procedure.number});
  knows_reply_bytes_ = knows_reply_bytes_ || options->reply_bytes;
  if (found != handlers_.end()) found->second.options = std::move(options);
  return found != handlers_.end();
}

const Dispatcher::Entry* Dispatcher::find(const Procedure& procedure) const {
  for (const std::uint64_t number : {std::uint64_t{procedure.number}, kAnyProcedure}) {
    const auto found = handlers_.find({procedure.program, procedure.version, number});
    if (found != handlers_.end()) return &found->second;
  }
  return nullptr;
}

bool Dispatcher::needs_order(Bytes message) const {
  const Entry* const entry = find(proto::peek_procedure(message));
  return entry != nullptr && entry->place == RunOn::kInOrder;
}

bool Dispatcher::makes_changes(Bytes message) const {
  const Entry* const entry = find(proto::peek_procedure(message));
  return entry != nullptr && entry->options->cache_replies;
}

std::uint64_t Dispatcher::reply_bytes(Bytes message) {
  const Entry* const entry = knows_reply_bytes_ ? find(proto::peek_procedure(message)) : nullptr;
  XdrReader in(message);
  if (entry == nullptr || !entry->options->reply_bytes || proto::decode_call(in, peeked_)) return 0;
  std::uint64_t bytes = 0;
  guard(peeked_.procedure, [&] { bytes = entry->options->reply_bytes(in); });
  return std::min(bytes, channel::kMaxMessageBytes);
}

void Dispatcher::dispatch(channel::ServerCallHandle call) {
  channel::ServerCall& state = *call;
  Request request(call.release());
  state.statistics = &other_statistics_;
  state.arguments = XdrReader(state.message);
  const std::optional<Rejection> rejection = proto::decode_call(state.arguments, state.header);
  if (rejection) return std::move(request).reject(*rejection);
  if (!state.chunks_agree) return std::move(request).reject(Status::kGarbageArgs);

  proto::encode_success(state.reply, state.header.xid);
  route(state, std::move(request));
}

void Dispatcher::route(channel::ServerCall& state, Request request) {
  const Entry* const entry = find(state.header.procedure);
  if (entry == nullptr) return answer_unhandled(state, std::move(request));
  if (entry->statistics.procedure) state.statistics = &entry->statistics;
  if (entry->options->cache_replies && cache_->intercept(state, request)) return;
  if (entry->options->shortcut) take_shortcut(*entry, state, request);
  if (!request) return;
  if (entry->place == RunOn::kLoop) return run(*entry, state, std::move(request));
  try {
    Workers& workers = entry->place == RunOn::kWorker ? workers_ : in_order_;
    state.queued = true;
    workers.submit(state, [this, entry, &state, measures = measures_time_,
                           request = std::move(request)]() mutable {
      if (measures) state.queued_for = state.loop->now() - state.staged;
      state.queued = false;
      run(*entry, state, std::move(request));
    });
  } catch (const std::system_error& error) {
    report_(fmt::format("cannot start a worker: {}", error.what()));
  }
}

void Dispatcher::answer_unhandled(channel::ServerCall& state, Request request) {
  const Procedure& procedure = state.header.procedure;
  if (procedure == channel::kGrantRequest) state.statistics = nullptr;  // It is no error.
  if (const auto rejection = why_missing(procedure)) return std::move(request).reject(*rejection);
  state.statistics = &null_statistics_[{procedure.program, procedure.version, 0}];
  state.statistics->procedure = procedure;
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
  const XdrReader unread = call.arguments;
  call.started = true;
  guard(request.procedure(), [&] { entry.options->shortcut(request); });
  if (!request) return;
  call.started = false;
  call.arguments = unread;
  call.reply.clear();
  call.scratch.clear();
  proto::encode_success(call.reply, call.header.xid);
}

void Dispatcher::run(const Entry& entry, channel::ServerCall& call, Request request) const {
  call.started = true;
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

void Dispatcher::cancel() {
  cache_->close();
  workers_.cancel();
  in_order_.cancel();
}

bool Dispatcher::wait_idle(transport::Duration time) {
  return workers_.wait_idle(time) && in_order_.wait_idle(time);
}

}  // namespace rdmarpc::detail
