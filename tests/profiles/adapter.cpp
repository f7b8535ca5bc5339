#include "tests/profiles/adapter.h"

#include "tests/profiles/mlx5_queues.h"
#include "tests/profiles/real.h"
#include "tests/profiles/state.h"
#include "tests/profiles/work.h"

namespace rdmarpc::profiles {

std::size_t Region::pinned_bytes() const {
  return round_up(address % kPageBytes + length, kPageBytes);
}

std::vector<QueuePair> queue_pairs() {
  const Locked state;
  std::vector<QueuePair> all;
  for (const auto& [number, pair] : state->queue_pairs) all.push_back(pair.seen);
  return all;
}

std::vector<Region> regions() {
  const Locked state;
  std::vector<Region> all;
  for (const auto& [real, region] : state->regions) all.push_back(region);
  return all;
}

std::vector<PathOptions> listeners() {
  const Locked state;
  std::vector<PathOptions> all;
  for (const auto& [id, known] : state->ids) {
    if (known.listens) all.push_back(known.in_effect);
  }
  return all;
}

std::size_t unpolled_invalidations(std::uint32_t number) {
  const Locked state;
  ibv_cq* const queue = state->queue_pairs.at(number).real->recv_cq;
  collect_completions(queue);
  return std::ranges::count_if(state->completion_queues.at(queue).arrived, has_invalidated);
}

/// By cma_netdev_callback.
void change_address() {
  const Locked state;
  for (auto& [id, known] : state->ids) {
    if (id->verbs == nullptr) continue;
    known.lost_address = true;
    rdma_cm_event event{};
    event.id = id;
    event.event = RDMA_CM_EVENT_ADDR_CHANGE;
    known.channel->events.add(event);
  }
}

void set_port(bool active) {
  const Locked state;
  state->port_is_active = active;
  for (auto& [context, events] : state->devices) {
    events.add({.element = {.port_num = 1},
                .event_type = active ? IBV_EVENT_PORT_ACTIVE : IBV_EVENT_PORT_ERR});
  }
}

void fail_queue(std::uint32_t number, ibv_event_type error) {
  const Locked state;
  ibv_qp* const pair = state->queue_pairs.at(number).real;
  ibv_async_event event{.element = {.qp = pair}, .event_type = error};
  if (error == IBV_EVENT_CQ_ERR) event.element.cq = pair->send_cq;
  state->devices.at(pair->context).add(event);
  if (error == IBV_EVENT_CQ_ERR) return;  // Nothing more can complete, not even as flushed.
  ibv_qp_attr stopped{};
  stopped.qp_state = IBV_QPS_ERR;
  REAL(ibv_modify_qp)(pair, &stopped, IBV_QP_STATE);
}

void answer_next_connect(rdma_cm_event_type type, int status) {
  const Locked state;
  rdma_cm_event& answer = state->next_answer.emplace();
  answer.event = type;
  answer.status = status;
}

void refuse_next(Verb verb, int error) { Locked()->refusals[verb] = error; }

}  // namespace rdmarpc::profiles
