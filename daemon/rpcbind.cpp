#include "daemon/rpcbind.h"

#include <fmt/format.h>
#include <rdmarpc/nfs_server.h>
#include <rpc/rpc.h>

#include <set>

#include "transport/url.h"

namespace rdmarpc {

class RpcbindEntries::Entry {
 public:
  Entry(rpcprog_t program, const char* netid, const transport::Url& url)
      : program_(program), transport_(getnetconfigent(netid), freenetconfigent) {
    if (!transport_) throw std::runtime_error(fmt::format("/etc/netconfig lacks {}", netid));
    const std::string universal = fmt::format("{}.{}.{}", url.host, url.port >> 8, url.port & 0xff);
    const std::unique_ptr<netbuf, void (*)(netbuf*)> address(
        uaddr2taddr(transport_.get(), universal.c_str()), [](netbuf* made) {
          std::free(made->buf);
          std::free(made);
        });
    if (address && rpcb_set(program_, kVersion, transport_.get(), address.get()) != 0) return;
    throw std::runtime_error(fmt::format(
        "cannot register program {0} with rpcbind: that is not running, or lists another server "
        "(see 'rpcinfo'; 'rpcinfo -d {0} 3' removes a dead one)",
        program_));
  }
  Entry(const Entry&) = delete;
  Entry& operator=(const Entry&) = delete;
  ~Entry() { rpcb_unset(program_, kVersion, transport_.get()); }

 private:
  static constexpr rpcvers_t kVersion = 3;
  rpcprog_t program_;
  std::unique_ptr<netconfig, void (*)(netconfig*)> transport_;
};

RpcbindEntries::RpcbindEntries(const std::vector<std::string>& listeners) {
  std::set<std::string_view> netids;
  for (const std::string& text : listeners) {
    const transport::Url url = transport::parse_url(text).value();
    const char* const netid = url.host.find(':') == std::string::npos ? "tcp" : "tcp6";
    if (url.scheme->is_rdma() || !netids.insert(netid).second) continue;
    for (const rpcprog_t program : {nfs::kNfsProgram, nfs::kMountProgram}) {
      entries_.push_back(std::make_shared<Entry>(program, netid, url));
    }
  }
}

}  // namespace rdmarpc
