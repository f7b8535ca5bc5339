#include "nfs/server/v4/state/state.h"

namespace rdmarpc::nfs::v4 {
namespace {

constexpr std::size_t kMostListed = 100;

/// Its path is added later, without the mutex.
using ListedOpen = std::pair<OpenStatus, std::shared_ptr<FileState>>;

std::vector<ListedOpen> list_opens(const ClientState& client) {
  std::vector<ListedOpen> listed;
  std::map<const OpenState*, std::size_t> places;
  const auto find_or_add = [&](const OpenState& open) -> OpenStatus* {
    if (!places.contains(&open)) {
      if (listed.size() == kMostListed) return nullptr;
      places[&open] = listed.size();
      listed.emplace_back(OpenStatus{.export_path = open.file->export_path,
                                     .file_number = open.file->id.number,
                                     .reads = (open.access & OPEN4_SHARE_READ) != 0,
                                     .writes = (open.access & OPEN4_SHARE_WRITE) != 0,
                                     .denies_reads = (open.deny & OPEN4_SHARE_READ) != 0,
                                     .denies_writes = (open.deny & OPEN4_SHARE_WRITE) != 0},
                          open.file);
    }
    return &listed[places[&open]].first;
  };
  for (const auto& [number, held] : client.locks) {
    for (const RangeLock& range : held.ranges.all()) {
      OpenStatus* const status = find_or_add(*held.open);
      if (status == nullptr || status->locks.size() == kMostListed) break;
      status->locks.push_back(range);
    }
  }
  for (const auto& [number, open] : client.opens) {
    if (find_or_add(open) == nullptr) break;
  }
  return listed;
}

ClientStatus status_of_client(const ClientState& client, Clock::time_point now) {
  ClientStatus status{.id = static_cast<std::uint32_t>(client.id),
                      .name = client.identity.owner,
                      .address = client.identity.address.text(),
                      .minor_version = client.identity.minor_version,
                      .silence = now - client.renewed,
                      .has_lease = client.has_lease,
                      .opens = client.opens.size()};
  for (const Session* const session : client.sessions) {
    ++status.sessions;
    status.slots += session->fore.maxrequests;
    status.has_backchannel = status.has_backchannel || session->back.is_up();
  }
  for (const auto& [number, held] : client.locks) status.locks += held.ranges.all().size();
  return status;
}

}  // namespace

StateStatus State::report() const {
  StateStatus status;
  // One client at a time, so that calls never wait for long.
  for (std::uint64_t last = 0;;) {
    std::vector<ListedOpen> opens;
    std::unique_lock lock(mutex_);
    const Clock::time_point now = Clock::now();
    const auto next = clients_.upper_bound(last);
    if (next == clients_.end()) {
      status.awaited_clients = static_cast<std::uint32_t>(awaited_.size());
      if (!awaited_.empty()) status.grace_left = std::max(grace_end_, now) - now;
      return status;
    }
    last = next->first;
    if (!next->second->is_confirmed) continue;
    ClientStatus& client = status.clients.emplace_back(status_of_client(*next->second, now));
    opens = list_opens(*next->second);
    lock.unlock();
    for (auto& [open, file] : opens) {
      open.path = file->files->path_of(file->id);
      client.files.push_back(std::move(open));
    }
  }
}

}  // namespace rdmarpc::nfs::v4
