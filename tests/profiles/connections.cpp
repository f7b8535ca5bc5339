// rdma_cm: its channels, its options, and what its events say.
#include "tests/profiles/depths.h"
#include "tests/profiles/real.h"

using namespace rdmarpc::profiles;

namespace {

constexpr std::uint8_t kBaseMaxDepth = 128;
/// 2 s: an emulated rxe cannot keep to an adapter's timeouts.
constexpr std::uint8_t kEmulatedAckTimeout = 19;

QueuePairState& queue_pair_of(const rdma_cm_id& id) {
  return Locked()->queue_pairs.at(id.qp->qp_num);
}

void program(const rdma_cm_id& id, ReadDepths depths) {
  QueuePair& seen = queue_pair_of(id).seen;
  seen.ird = depths.ird;
  seen.ord = depths.ord;
}

/// By ucma_valid_param.
bool allows(const Family& family, const rdma_conn_param& wish) {
  if (wish.responder_resources <= family.max_ird && wish.initiator_depth <= family.max_ord) {
    return true;
  }
  errno = EINVAL;
  return false;
}

rdma_conn_param for_real_device(rdma_conn_param parameters, ReadDepths depths) {
  parameters.responder_resources = std::min(depths.ird, kBaseMaxDepth);
  parameters.initiator_depth = std::min(depths.ord, kBaseMaxDepth);
  return parameters;
}

void on_request(const Family& family, rdma_cm_event& event) {
  const Locked state;
  rdma_conn_param& conn = event.param.conn;
  const IdState& listener = state->ids.at(event.listen_id);
  const ReadDepths peer{.ird = conn.initiator_depth, .ord = conn.responder_resources};
  state->ids[event.id] = {.channel = listener.channel, .accepted = true, .peer = peer};
  if (family.is_iwarp()) report(conn, in_request_event(family, peer));
}

void on_established(const Family& family, rdma_cm_event& event) {
  const Locked state;
  rdma_conn_param& conn = event.param.conn;
  const QueuePair& seen = queue_pair_of(*event.id).seen;
  ReadDepths own{static_cast<std::uint8_t>(seen.ird), static_cast<std::uint8_t>(seen.ord)};
  if (!seen.accepted) {
    // siw passes on the Reply's values.
    own = programmed_after_reply(family, own,
                                 {.ird = conn.responder_resources, .ord = conn.initiator_depth});
    program(*event.id, own);
  }
  report(conn, in_established_event(family, own));
}

/// Returns whether the caller gets the event.
bool play(const Family& family, rdma_cm_event& event) {
  if (event.event == RDMA_CM_EVENT_CONNECT_REQUEST) {
    if (Locked()->ids.at(event.listen_id).lost_address) return false;
    on_request(family, event);
  } else if (event.event == RDMA_CM_EVENT_ESTABLISHED && family.is_iwarp()) {
    on_established(family, event);
  }
  return true;
}

}  // namespace

INTERPOSED rdma_event_channel* rdma_create_event_channel() {
  rdma_event_channel* const real = REAL(rdma_create_event_channel)();
  if (real == nullptr || played() == nullptr) return real;
  auto channel = std::make_unique<ChannelState>(real);
  rdma_event_channel* const shown = &channel->shown;
  Locked()->channels[shown] = std::move(channel);
  return shown;
}

INTERPOSED void rdma_destroy_event_channel(rdma_event_channel* channel) {
  if (played() != nullptr) channel = Locked()->channels.extract(channel).mapped()->real;
  REAL(rdma_destroy_event_channel)(channel);
}

INTERPOSED int rdma_create_id(rdma_event_channel* channel, rdma_cm_id** id, void* context,
                              rdma_port_space ps) {
  if (played() == nullptr) return REAL(rdma_create_id)(channel, id, context, ps);
  ChannelState& known = *Locked()->channels.at(channel);
  if (REAL(rdma_create_id)(known.real, id, context, ps) != 0) return -1;
  Locked()->ids[*id] = {.channel = &known};
  return 0;
}

INTERPOSED int rdma_migrate_id(rdma_cm_id* id, rdma_event_channel* channel) {
  if (played() == nullptr) return REAL(rdma_migrate_id)(id, channel);
  ChannelState& known = *Locked()->channels.at(channel);
  if (REAL(rdma_migrate_id)(id, known.real) != 0) return -1;
  Locked()->ids.at(id).channel = &known;
  return 0;
}

INTERPOSED int rdma_destroy_id(rdma_cm_id* id) {
  if (played() != nullptr) {
    const Locked state;
    state->ids.extract(id).mapped().channel->events.forget(
        [id](const rdma_cm_event& event) { return event.id == id; });
  }
  return REAL(rdma_destroy_id)(id);
}

INTERPOSED int rdma_set_option(rdma_cm_id* id, int level, int optname, void* optval,
                               std::size_t optlen) {
  if (const int failed = REAL(rdma_set_option)(id, level, optname, optval, optlen)) return failed;
  if (played() == nullptr || level != RDMA_OPTION_ID) return 0;
  const Locked state;
  PathOptions& asked = state->ids.at(id).asked;
  const std::uint8_t value = *static_cast<const std::uint8_t*>(optval);
  if (optname == RDMA_OPTION_ID_TOS) asked.traffic_class = value;
  if (optname != RDMA_OPTION_ID_ACK_TIMEOUT) return 0;
  asked.ack_timeout = value;
  std::uint8_t patient = kEmulatedAckTimeout;
  return REAL(rdma_set_option)(id, level, optname, &patient, sizeof patient);
}

/// cma_resolve_iboe_route puts both options into the path, which the request then carries.
INTERPOSED int rdma_resolve_route(rdma_cm_id* id, int timeout_ms) {
  if (played() != nullptr) {
    const Locked state;
    state->ids.at(id).in_effect = state->ids.at(id).asked;
  }
  return REAL(rdma_resolve_route)(id, timeout_ms);
}

/// cma_iw_listen passes the class on. Nothing passes a listener's timeout to its connections.
INTERPOSED int rdma_listen(rdma_cm_id* id, int backlog) {
  if (played() != nullptr) {
    const Locked state;
    IdState& known = state->ids.at(id);
    known.listens = true;
    known.in_effect.traffic_class = known.asked.traffic_class;
  }
  return REAL(rdma_listen)(id, backlog);
}

INTERPOSED int rdma_connect(rdma_cm_id* id, rdma_conn_param* conn_param) {
  const Family* const family = played();
  if (family == nullptr) return REAL(rdma_connect)(id, conn_param);
  if (!allows(*family, *conn_param)) return -1;
  const Locked state;
  const ReadDepths own = programmed_by_connect(
      *family, {.ird = conn_param->responder_resources, .ord = conn_param->initiator_depth});
  program(*id, own);
  queue_pair_of(*id).seen.path = state->ids.at(id).in_effect;
  if (!state->next_answer) {
    rdma_conn_param real = for_real_device(*conn_param, own);
    if (REAL(rdma_connect)(id, &real) == 0) return 0;
    if (errno != ECONNREFUSED) return -1;
    // siw finds a closed port at once. The adapters report it later, as a reset
    // (irdma_event_connect_error, cxgb4's status2errno, qed_iwarp_tcp_connect_unsuccessful).
    answer_next_connect(RDMA_CM_EVENT_REJECTED, -ECONNRESET);
  }
  state->next_answer->id = id;
  state->ids.at(id).channel->events.add(*std::exchange(state->next_answer, std::nullopt));
  return 0;
}

INTERPOSED int rdma_accept(rdma_cm_id* id, rdma_conn_param* conn_param) {
  const Family* const family = played();
  if (family == nullptr) return REAL(rdma_accept)(id, conn_param);
  if (!allows(*family, *conn_param)) return -1;
  const Locked state;
  const IdState& known = state->ids.at(id);
  ReadDepths own{.ird = conn_param->responder_resources, .ord = conn_param->initiator_depth};
  if (family->is_iwarp()) own = programmed_by_accept(*family, own, known.peer);
  program(*id, own);
  QueuePairState& pair = queue_pair_of(*id);
  pair.seen.path.ack_timeout = known.asked.ack_timeout;  // rdma_init_qp_attr
  if (family->depths == Depths::kUnspoken) pair.unheard_peer_ird = known.peer.ird;
  rdma_conn_param real = for_real_device(*conn_param, own);
  return REAL(rdma_accept)(id, &real);
}

INTERPOSED int rdma_get_cm_event(rdma_event_channel* channel, rdma_cm_event** event) {
  const Family* const family = played();
  if (family == nullptr) return REAL(rdma_get_cm_event)(channel, event);
  const Locked state;
  ChannelState& known = *state->channels.at(channel);
  if (const std::optional<rdma_cm_event> added = known.events.take()) {
    auto owned = std::make_unique<rdma_cm_event>(*added);
    *event = owned.get();
    state->unacknowledged_events[*event] = std::move(owned);
    return 0;
  }
  while (REAL(rdma_get_cm_event)(known.real, event) == 0) {
    if (play(*family, **event)) return 0;
    rdma_cm_id* const unheard = (*event)->id;
    REAL(rdma_ack_cm_event)(*event);
    REAL(rdma_destroy_id)(unheard);
  }
  return -1;
}

INTERPOSED int rdma_ack_cm_event(rdma_cm_event* event) {
  if (played() != nullptr && Locked()->unacknowledged_events.erase(event) > 0) return 0;
  return REAL(rdma_ack_cm_event)(event);
}
