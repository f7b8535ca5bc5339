#include "nfs/server/v3/program.h"

namespace rdmarpc::nfs::v3 {

Program::Program(Server& server, std::uint32_t number,
                 std::shared_ptr<const server::CurrentExports> service,
                 std::shared_ptr<server::Shares> shares)
    : server_(server), number_(number), service_(std::move(service)), shares_(std::move(shares)) {
  server_.add({number_, NFS_V3, NFSPROC3_NULL},
              [](Request request) { std::move(request).reply(); });
}

decltype(ProcedureOptions::turn_away) Program::early_refusal_of_writes() const {
  return [service = service_, shares = shares_](const sockaddr& peer, XdrReader args,
                                                Encoder& results) {
    const std::shared_ptr<const server::Exports> exports = service->get();
    const server::ServedExport* const share = export_for(*exports, args);
    const server::Address client(peer);
    if (share == nullptr || !shares->refuses_bulk({share, false}, client)) return false;
    coders::codec_WRITE3res.encode(results, only<WRITE3res>(NFS3ERR_JUKEBOX));
    share->usage->count(client, {.calls = 1, .errors = 1}, name_of_error(NFS3ERR_JUKEBOX));
    return true;
  };
}

bool Program::is_unsafe_to_repeat(Method method) {
  constexpr std::array kChanges{Method::kSetAttributes,   Method::kWrite,  Method::kCreate,
                                Method::kRemove,          Method::kRename, Method::kLink,
                                Method::kRemoveDirectory, Method::kSetAcls};
  return std::ranges::count(kChanges, method) > 0;
}

}  // namespace rdmarpc::nfs::v3
