#include "daemon/rpcbind.h"

#include <rdmarpc/nfs_server.h>
#include <rpc/rpc.h>
#include <spdlog/spdlog.h>

#include <condition_variable>
#include <set>

#include "daemon/lock_refusal.h"
#include "transport/loop/out_of_memory.h"
#include "transport/url.h"

namespace rdmarpc {
namespace {

constexpr std::chrono::seconds kRenewalPeriod{2};

using Transport = std::unique_ptr<netconfig, void (*)(netconfig*)>;

Transport transport_named(const char* netid) { return {getnetconfigent(netid), freenetconfigent}; }

/// Empty if rpcbind is not running, since that lists itself.
std::vector<RpcbindMapping> listed_mappings() {
  const Transport local = transport_named("local");
  const std::unique_ptr<rpcblist, void (*)(rpcblist*)> list(
      local ? rpcb_getmaps(local.get(), "localhost") : nullptr, [](rpcblist* first) {
        xdr_free(reinterpret_cast<xdrproc_t>(xdr_rpcblist_ptr), static_cast<void*>(&first));
      });
  std::vector<RpcbindMapping> all;
  for (const rpcblist* each = list.get(); each != nullptr; each = each->rpcb_next) {
    const rpcb& map = each->rpcb_map;
    all.push_back({map.r_prog, map.r_vers, map.r_netid, map.r_addr});
  }
  return all;
}

}  // namespace

class RpcbindEntries::Entry {
 public:
  Entry(rpcprog_t program, rpcvers_t version, const char* netid, const transport::Url& url)
      : mapping{program, version, netid,
                fmt::format("{}.{}.{}", url.host, url.port >> 8, url.port & 0xff)},
        transport_(transport_named(netid)) {
    if (!transport_) throw std::runtime_error(fmt::format("/etc/netconfig lacks {}", netid));
  }
  Entry(const Entry&) = delete;
  Entry& operator=(const Entry&) = delete;
  /// The kernel's servers take an entry over without asking.
  ~Entry() {
    transport::had_memory([&] {
      if (was_set_ && std::ranges::count(listed_mappings(), mapping) > 0)
        rpcb_unset(mapping.program, mapping.version, transport_.get());
    });
  }

  bool set() {
    const std::unique_ptr<netbuf, void (*)(netbuf*)> address(
        uaddr2taddr(transport_.get(), mapping.address.c_str()), [](netbuf* made) {
          std::free(made->buf);
          std::free(made);
        });
    const bool is_set =
        address && rpcb_set(mapping.program, mapping.version, transport_.get(), address.get()) != 0;
    was_set_ = was_set_ || is_set;
    return is_set;
  }

  [[nodiscard]] bool was_set() const { return was_set_; }

  const RpcbindMapping mapping;

 private:
  Transport transport_;
  bool was_set_ = false;
};

RpcbindEntries::RpcbindEntries(const std::vector<std::string>& listeners) {
  std::set<std::string_view> netids;
  for (const std::string& text : listeners) {
    const transport::Url url = transport::parse_url(text).value();
    const char* const netid = url.host.find(':') == std::string::npos ? "tcp" : "tcp6";
    if (url.scheme->is_rdma() || !netids.insert(netid).second) continue;
    for (const rpcprog_t program : {nfs::kNfsProgram, nfs::kMountProgram}) {
      if (entries_.emplace_back(std::make_shared<Entry>(program, 3, netid, url))->set()) continue;
      throw std::runtime_error(fmt::format(
          "cannot register program {0} with rpcbind: that is not running, or lists another server "
          "(see 'rpcinfo'; 'rpcinfo -d {0} 3' removes a dead one)",
          program));
    }
    entries_.push_back(std::make_shared<Entry>(kLockProgram, kLockVersion, netid, url));
  }
  renew();
  renewer_ = std::jthread([this](const std::stop_token& stop) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any pause;
    while (!pause.wait_for(lock, stop, kRenewalPeriod, [&] { return stop.stop_requested(); })) {
      transport::had_memory([&] { renew(); });
    }
  });
}

void RpcbindEntries::renew() {
  const std::vector<RpcbindMapping> listed = listed_mappings();
  if (listed.empty()) return;
  const bool has_other = std::ranges::any_of(listed, [&](const RpcbindMapping& each) {
    return each.program == kLockProgram && std::ranges::count(entries_, each, &Entry::mapping) == 0;
  });
  if (has_other && !has_other_lock_manager_) {
    spdlog::warn(
        "rpcbind lists another lock manager, which cannot lock this daemon's files; mount with "
        "'nolock' ('rpcinfo -d {} {}' removes a dead one)",
        kLockProgram, kLockVersion);
  }
  has_other_lock_manager_ = has_other;
  bool was_lost = false;
  for (const std::shared_ptr<Entry>& entry : entries_) {
    const bool is_for_locks = entry->mapping.program == kLockProgram;
    if (is_for_locks && has_other) continue;
    const bool is_listed = std::ranges::count(listed, entry->mapping) > 0;
    // An earlier daemon's entry for the same address becomes ours too.
    if (is_listed && entry->was_set()) continue;
    if (entry->set() && !is_listed && !is_for_locks) was_lost = true;
  }
  if (was_lost) spdlog::info("registered with rpcbind again");
}

}  // namespace rdmarpc
