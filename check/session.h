// What the checks of one run share: the way to the server, and the source of calls.
#pragma once

#include "check/call.h"
#include "check/check.h"
#include "check/finding.h"
#include "check/nfs3.h"
#include "transport/provider.h"
#include "transport/url.h"

namespace rdmarpc::check {

class Session {
 public:
  /// Throws Exception unless the plan's URL is one of RPC-over-RDMA.
  explicit Session(const Plan& plan);

  [[nodiscard]] const Plan& plan() const { return plan_; }
  [[nodiscard]] const transport::Url& url() const { return url_; }
  transport::Context& context() { return context_; }
  transport::Provider& provider() { return *provider_; }
  /// For the checks that need a path, which run only if there is one.
  [[nodiscard]] const Directory& directory() const;

  /// Each call has a new XID.
  Call call(const Procedure& procedure, const AuthSys* credentials = nullptr);
  Call call(const nfs3::Request& request);
  Call null_call() { return call(null_procedure); }

  Data random_data(std::size_t size);
  /// One that the directory does not have yet.
  std::string new_name();

  transport::SocketAddress address;
  /// The first rule for all replies that one has broken in the current check.
  std::optional<Finding> breach;
  Procedure null_procedure;

 private:
  const Plan& plan_;
  transport::Url url_;
  transport::Context context_;
  std::unique_ptr<transport::Provider> provider_;
  std::uint32_t next_xid_;
  std::uint32_t names_ = 0;
};

}  // namespace rdmarpc::check
