#include <rdmarpc/nfs_server.h>

#include "nfs/server/mount/mount_service.h"
#include "nfs/server/v3/program.h"

namespace rdmarpc::nfs {

Service::Service(Server& server, const HandleKey& key, std::vector<Export> exports)
    : exports_(std::make_shared<server::CurrentExports>(key, server.logger())) {
  prepare(std::move(exports))();
  server::add_mount_service(server, exports_);
  v3::Program program(server, NFS_PROGRAM, exports_);
  v3::add_attribute_procedures(program);
  v3::add_data_procedures(program);
  v3::add_name_procedures(program);
  v3::add_listing_procedures(program);
  v3::Program acl_program(server, NFS_ACL_PROGRAM, exports_);
  v3::add_acl_procedures(acl_program);
}

std::function<void()> Service::prepare(std::vector<Export> exports) const {
  return [current = exports_, next = exports_->prepare(std::move(exports))] { current->set(next); };
}

}  // namespace rdmarpc::nfs
