#include "daemon/admin/export_report.h"

#include <nlohmann/json.hpp>

#include "config/config.h"

namespace rdmarpc {
namespace {

using Json = nlohmann::ordered_json;

Json report_of(const nfs::Traffic& traffic) {
  return {{"calls", traffic.calls},
          {"errors", traffic.errors},
          {"read_bytes", traffic.read_bytes},
          {"written_bytes", traffic.written_bytes}};
}

Json report_of(const nfs::ExportRules& rules) {
  return {{"clients", rules.client_texts()},
          {"read_only", rules.read_only},
          {"squash", config::kSquashNames.at(static_cast<std::size_t>(rules.squash))},
          {"anonymous_uid", rules.anonymous_uid},
          {"anonymous_gid", rules.anonymous_gid},
          {"privileged_port", rules.privileged_port},
          {"manage_gids", rules.manage_gids},
          {"crossmnt", rules.crossmnt}};
}

std::string_view state_of(const nfs::ExportStatus& share) {
  if (share.presence == nfs::Presence::kAwaited) return "not_mounted";
  if (share.presence == nfs::Presence::kMissing) return "missing";
  if (share.is_replaced) return "replaced";
  return share.is_stalled ? "stalled" : "served";
}

}  // namespace

Json report_of(const std::vector<nfs::ExportStatus>& exports) {
  Json all = Json::array();
  for (const nfs::ExportStatus& share : exports) {
    Json out{{"path", share.path},
             {"state", state_of(share)},
             {"storage", share.storage},
             {"by_crossmnt", share.needs_crossmnt},
             {"rules", Json::array()},
             {"calls_running", share.calls_running},
             {"calls_waiting", share.calls_waiting}};
    for (const nfs::ExportRules& rules : share.rules) {
      if (rules.crossmnt || !share.needs_crossmnt) out["rules"].push_back(report_of(rules));
    }
    out.update(report_of(share.traffic));
    out["errors_by_code"] = share.errors;
    out["clients"] = Json::array();
    for (const auto& [address, traffic] : share.clients) {
      out["clients"].push_back({{"address", address}});
      out["clients"].back().update(report_of(traffic));
    }
    all.push_back(std::move(out));
  }
  return all;
}

}  // namespace rdmarpc
