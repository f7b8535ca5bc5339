#include "rpc/dispatcher.h"

namespace rdmarpc::detail {

bool Dispatcher::add(const Procedure& procedure, Server::Handler handler) {
  const Key key{procedure.program, procedure.version, procedure.number};
  return handlers_.try_emplace(key, std::move(handler)).second;
}

void Dispatcher::dispatch(channel::ServerCallHandle call) {
  channel::ServerCall& state = *call;
  Request request(call.release());
  state.arguments = XdrReader(state.message);
  std::optional<Rejection> rejection = proto::decode_call(state.arguments, state.header);
  if (rejection) return std::move(request).reject(*rejection);
  if (!state.chunks_agree) return std::move(request).reject(Status::kGarbageArgs);

  proto::encode_success(state.reply, state.header.xid);
  const Procedure& procedure = state.header.procedure;
  const auto found = handlers_.find({procedure.program, procedure.version, procedure.number});
  if (found != handlers_.end()) return found->second(std::move(request));
  rejection = why_missing(procedure);
  if (rejection) return std::move(request).reject(*rejection);
  std::move(request).reply();
}

std::optional<Rejection> Dispatcher::why_missing(const Procedure& procedure) const {
  const auto first = handlers_.lower_bound({procedure.program, 0, 0});
  const auto end = handlers_.upper_bound({procedure.program, UINT32_MAX, UINT32_MAX});
  if (first == end) return Rejection{.status = Status::kProgUnavail};
  const auto nearest = handlers_.lower_bound({procedure.program, procedure.version, 0});
  if (nearest == end || std::get<1>(nearest->first) != procedure.version) {
    return Rejection{.status = Status::kProgMismatch,
                     .low = std::get<1>(first->first),
                     .high = std::get<1>(std::prev(end)->first)};
  }
  if (procedure.number == 0) return std::nullopt;
  return Rejection{.status = Status::kProcUnavail};
}

}  // namespace rdmarpc::detail
