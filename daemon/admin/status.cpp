#include "daemon/admin/status.h"

#include <fmt/core.h>
#include <sys/resource.h>
#include <unistd.h>

#include <charconv>
#include <csignal>
#include <nlohmann/json.hpp>
#include <numeric>

#include "daemon/admin/client_report.h"
#include "daemon/admin/procedure_names.h"

namespace rdmarpc {
namespace {

using Json = nlohmann::ordered_json;

double in_seconds(std::chrono::nanoseconds time) {
  return std::chrono::duration<double>(std::chrono::round<std::chrono::milliseconds>(time)).count();
}

Json report_of(const CallStatus& call) {
  Json name;
  if (const std::optional<Procedure>& called = call.procedure) {
    const std::optional<ProcedureName> known = name_of(*called);
    name = known ? fmt::format("{}.{}", known->program, known->procedure)
                 : fmt::format("{}.{}.{}", called->program, called->version, called->number);
  }
  return {{"xid", call.xid},
          {"procedure", name},
          {"age_s", in_seconds(call.age)},
          {"waiting_for", kWaitNames.at(static_cast<std::size_t>(call.waiting_for))}};
}

Json report_of(const ConnectionStatus& connection) {
  const ConnectionInfo& info = connection.info;
  Json out{{"id", connection.id},
           {"peer", info.peer},
           {"provider", info.scheme},
           {"loop", connection.loop},
           {"established", connection.established},
           {"age_s", in_seconds(connection.age)},
           {"grant", connection.grant},
           {"calls_in_flight", std::reduce(connection.calls.begin(), connection.calls.end())},
           {"buffer_bytes", connection.buffer_bytes},
           {"oldest_call", connection.oldest_call ? report_of(*connection.oldest_call) : Json()}};
  for (std::size_t i = 0; i < kWaitNames.size(); ++i)
    out["calls_waiting_for"][kWaitNames.at(i)] = connection.calls.at(i);
  if (!info.is_rdma()) return out;
  if (!info.device.empty())
    out.update({{"device", info.device}, {"pinned_bytes", info.pinned_bytes}});
  if (info.mpa_revision != 0) out.update({{"mpa_revision", info.mpa_revision}, {"crc", info.crc}});
  out.update({{"inline_call_bytes", info.inline_call_bytes},
              {"inline_reply_bytes", info.inline_reply_bytes},
              {"remote_invalidation", info.remote_invalidation},
              {"read_depth", info.read_depth},
              {"reads_outstanding", connection.reads_outstanding},
              {"reads_queued", connection.reads_queued},
              {"free_send_slots", connection.free_send_slots}});
  return out;
}

Json report_of(const Server& server, const DaemonState& state) {
  const ServerStatistics totals = server.statistics();
  rlimit locked{};
  getrlimit(RLIMIT_MEMLOCK, &locked);
  Json out{
      {"version", RDMARPC_VERSION},
      {"pid", getpid()},
      {"calls", totals.calls},
      {"memory",
       {{"limit_bytes", state.memory_limit},
        {"bulk_bytes", totals.memory_bytes},
        {"inline_bytes", totals.inline_bytes},
        {"reply_cache_bytes", totals.reply_cache_bytes},
        {"pinned_bytes", totals.pinned_bytes},
        {"pinned_limit_bytes", state.pinned_limit},
        {"lockable_bytes",
         locked.rlim_cur == RLIM_INFINITY || geteuid() == 0 ? Json() : Json(locked.rlim_cur)}}},
      {"listeners", Json::array()},
      {"connections", Json::array()},
      {"orphans", Json::array()},
      {"reloads",
       {{"ended", state.reloads_ended},
        {"refusal", state.refusal.empty() ? Json() : Json(state.refusal)},
        {"needs_restart", state.needs_restart}}}};
  for (const OrphanStatus& orphan : server.orphans())
    out["orphans"].push_back({{"peer", orphan.peer}, {"call", report_of(orphan.call)}});
  for (const ListenerStatus& listener : server.listeners()) {
    out["listeners"].push_back({{"url", listener.url}, {"has_device", listener.has_device}});
  }
  for (const ConnectionStatus& each : server.connections())
    out["connections"].push_back(report_of(each));
  return out;
}

/// Nothing unless the request is this verb and a number.
std::optional<std::uint64_t> id_after(std::string_view verb, const std::string& request) {
  if (!request.starts_with(verb)) return std::nullopt;
  std::uint64_t id = 0;
  std::from_chars(request.data() + verb.size(), request.data() + request.size(), id);
  return id;
}

}  // namespace

std::string answer_admin(Server& server, const DaemonState& state, const nfs::Service* nfs,
                         const std::string& request) {
  Json answer{{"error", "the daemon does not know this request"}};
  if (request == "status") {
    answer = report_of(server, state);
    answer["nfs4"] = report_of(nfs != nullptr ? nfs->state() : nfs::StateStatus());
  }
  if (request == "exports") answer = Json::object();
  if (request == "status" || request == "exports")
    answer["exports"] = nfs != nullptr ? report_of(nfs->status()) : Json::array();
  if (request == "reload") {
    kill(getpid(), SIGHUP);
    answer = {{"reload", state.reloads_begun + 1}};
  }
  if (const std::optional<std::uint64_t> id = id_after("drop ", request)) {
    answer = server.drop(*id) ? Json{{"dropped", *id}}
                              : Json{{"error", fmt::format("there is no connection {}", *id)}};
  }
  if (const std::optional<std::uint64_t> id = id_after("expire ", request)) {
    answer = nfs != nullptr && *id <= UINT32_MAX && nfs->expire(static_cast<std::uint32_t>(*id))
                 ? Json{{"expired", *id}}
                 : Json{{"error", fmt::format("there is no client {} of NFS version 4", *id)}};
  }
  return answer.dump(-1, ' ', true, Json::error_handler_t::replace);
}

}  // namespace rdmarpc
