#include <rdmarpc/nfs_server.h>

#include "nfs/server/mount/mount_service.h"
#include "nfs/server/v3/program.h"
#include "nfs/server/v4/program.h"

namespace rdmarpc::nfs {

Service::Service(Server& server, const HandleKey& key, std::vector<Export> exports,
                 const ServiceOptions& options)
    : exports_(std::make_shared<server::CurrentExports>(key, server.logger())),
      shares_(std::make_shared<server::Shares>(server.logger())) {
  prepare(std::move(exports))();
  if (options.version4) {
    state_ = std::make_shared<v4::State>(key, options, exports_, server.logger());
    v4::add_program(server, {exports_, shares_, state_});
  }
  if (!options.version3) return;
  server::add_mount_service(server, exports_, shares_);
  v3::Program program(server, NFS_PROGRAM, exports_, shares_);
  v3::add_attribute_procedures(program);
  v3::add_data_procedures(program);
  v3::add_name_procedures(program);
  v3::add_listing_procedures(program);
  v3::Program acl_program(server, NFS_ACL_PROGRAM, exports_, shares_);
  v3::add_acl_procedures(acl_program);
}

// NOLINTNEXTLINE(*-unnecessary-value-param): programs may rely on this signature.
std::function<void()> Service::prepare(std::vector<Export> exports) const {
  return [current = exports_, next = exports_->prepare(exports)] { current->set(next); };
}

void Service::set_limits(const ServiceLimits& limits) const {
  shares_->set_limits(limits);
  if (state_) state_->set_limits(limits);
}

void Service::set_listeners(std::span<const ListenerStatus> listeners) const {
  if (state_) state_->set_listeners(listeners);
}

StateStatus Service::state() const { return state_ ? state_->report() : StateStatus(); }
bool Service::expire(std::uint32_t client) const { return state_ && state_->expire(client); }

std::vector<ExportStatus> Service::status() const {
  const std::shared_ptr<const server::Exports> exports = exports_->get();
  std::vector<ExportStatus> all;
  for (const server::ServedExport& share : exports->all()) {
    all.push_back({.path = share.path,
                   .presence = share.presence,
                   .needs_crossmnt = share.needs_crossmnt,
                   .is_replaced = share.is_replaced,
                   .rules = share.clients.all(),
                   .storage = share.files ? share.files->storage_name() : ""});
    share.usage->describe(all.back());
    shares_->describe({&share, false}, all.back());
  }
  return all;
}

}  // namespace rdmarpc::nfs
