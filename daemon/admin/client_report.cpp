#include "daemon/admin/client_report.h"

#include <nlohmann/json.hpp>

#include "proto/text.h"

namespace rdmarpc {
namespace {

using Json = nlohmann::ordered_json;

const char* access_text(bool reads, bool writes) {
  if (reads) return writes ? "read-write" : "read";
  return writes ? "write" : "none";
}

Json report_of(const nfs::OpenStatus& open) {
  Json out{{"export", open.export_path},
           {"path", open.path.empty() ? Json() : Json(open.path)},
           {"inode", open.file_number},
           {"access", access_text(open.reads, open.writes)},
           {"deny", access_text(open.denies_reads, open.denies_writes)},
           {"locks", Json::array()}};
  for (const nfs::RangeLock& lock : open.locks) {
    out["locks"].push_back({{"type", lock.type == nfs::LockType::kWrite ? "write" : "read"},
                            {"first", lock.first},
                            {"last", lock.last == UINT64_MAX ? Json() : Json(lock.last)}});
  }
  return out;
}

}  // namespace

Json report_of(const nfs::StateStatus& state) {
  using std::chrono::seconds;
  Json out{{"grace_left_s", std::chrono::ceil<seconds>(state.grace_left).count()},
           {"awaited_clients", state.awaited_clients},
           {"clients", Json::array()}};
  for (const nfs::ClientStatus& client : state.clients) {
    Json files = Json::array();
    for (const nfs::OpenStatus& open : client.files) files.push_back(report_of(open));
    out["clients"].push_back({{"id", client.id},
                              {"name", printable(client.name)},
                              {"address", client.address},
                              {"version", "4." + std::to_string(client.minor_version)},
                              {"silent_s", std::chrono::floor<seconds>(client.silence).count()},
                              {"has_lease", client.has_lease},
                              {"has_backchannel", client.has_backchannel},
                              {"sessions", client.sessions},
                              {"slots", client.slots},
                              {"opens", client.opens},
                              {"locks", client.locks},
                              {"files", std::move(files)}});
  }
  return out;
}

}  // namespace rdmarpc
