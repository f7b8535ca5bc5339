#include "nfs/server/v3/program.h"

namespace rdmarpc::nfs::v3 {

Program::Program(Server& server, std::uint32_t number,
                 std::shared_ptr<const server::CurrentExports> service,
                 std::shared_ptr<server::Shares> shares)
    : server_(server), number_(number), service_(std::move(service)), shares_(std::move(shares)) {
  server_.add({number_, NFS_V3, NFSPROC3_NULL},
              [](Request request) { std::move(request).reply(); });
}

bool Program::is_unsafe_to_repeat(Method method) {
  constexpr std::array kChanges{Method::kSetAttributes,   Method::kWrite,  Method::kCreate,
                                Method::kRemove,          Method::kRename, Method::kLink,
                                Method::kRemoveDirectory, Method::kSetAcls};
  return std::ranges::count(kChanges, method) > 0;
}

}  // namespace rdmarpc::nfs::v3
