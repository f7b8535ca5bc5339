#include "nfs/server/exports/usage.h"

#include "transport/loop/out_of_memory.h"

namespace rdmarpc::nfs::server {
namespace {

constexpr std::size_t kMostClients = 1024;
/// A spell ends after this long without such a call.
constexpr std::chrono::minutes kFullSpell{1};

void add(Traffic& sum, const Traffic& part) {
  sum.calls += part.calls;
  sum.errors += part.errors;
  sum.read_bytes += part.read_bytes;
  sum.written_bytes += part.written_bytes;
}

}  // namespace

void Usage::count(const Address& client, const Traffic& call, std::string_view error) {
  const std::scoped_lock lock(mutex_);
  add(total_, call);
  transport::had_memory([&] {
    if (!error.empty()) ++errors_[error];
    Client& counted = clients_[client];
    add(counted.traffic, call);
    counted.last_call = total_.calls;
  });
  if (clients_.size() <= kMostClients) return;
  clients_.erase(std::ranges::min_element(clients_, {},
                                          [](const auto& each) { return each.second.last_call; }));
}

bool Usage::note_full() {
  const std::scoped_lock lock(mutex_);
  const auto now = std::chrono::steady_clock::now();
  return std::exchange(is_full_until_, now + kFullSpell) <= now;
}

void Usage::describe(ExportStatus& status) const {
  std::unique_lock lock(mutex_);
  status.traffic = total_;
  for (const auto& [name, count] : errors_) status.errors.emplace(name, count);
  const std::vector<std::pair<Address, Client>> clients(clients_.begin(), clients_.end());
  lock.unlock();
  for (const auto& [address, client] : clients) status.clients[address.text()] = client.traffic;
}

}  // namespace rdmarpc::nfs::server
