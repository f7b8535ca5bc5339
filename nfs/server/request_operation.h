#pragma once

#include "nfs/server/exports/acting_user.h"
#include "nfs/server/exports/exports.h"

namespace rdmarpc::nfs::server {

/// A base class, only so that the request is there before the operation that refers to it.
struct OwnedRequest {
  Request owned;
};

/// An Operation on behalf of one RPC call, whose memory it uses.
class RequestOperation : public Operation {
 public:
  RequestOperation(Request& request, std::shared_ptr<const Exports> exports)
      : request_(request), exports_(std::move(exports)) {}
  RequestOperation(const RequestOperation&) = delete;
  RequestOperation& operator=(const RequestOperation&) = delete;

  /// Takes the caller's identity and rights from the export that the call is for. Returns 0, or an
  /// error as in Admission.
  [[nodiscard]] int enter(const ServedExport& share) {
    const Admission admission = exports_->admit(share, request_, may_wait);
    if (admission.error != 0) return admission.error;
    const std::optional<Credentials> credentials =
        identity_.identify(request_, *admission.rules, exports_->names(), may_wait);
    if (!credentials) {
      if (may_wait)
        exports_->log(LogLevel::kWarning,
                      "calls must wait: the user database does not answer ('manage_gids')");
      return EAGAIN;
    }
    caller = *credentials;
    read_only = admission.rules->read_only;
    return 0;
  }

  [[nodiscard]] Request& request() const { return request_; }
  MutableBytes allocate(std::size_t bytes) final { return request_.allocate(bytes); }
  void on_release(UniqueFunction<void()> action) final {
    keep_exports_until_sent();
    request_.on_release(std::move(action));
  }
  /// For a reply that may point into the file system's memory.
  void keep_exports_until_sent() {
    if (!std::exchange(keeps_exports_, true)) request_.on_release([kept = exports_] {});
  }

  [[nodiscard]] const Exports& exports() const { return *exports_; }

 protected:
  ~RequestOperation() = default;

 private:
  Request& request_;
  std::shared_ptr<const Exports> exports_;
  bool keeps_exports_ = false;
  ActingUser identity_;
};

}  // namespace rdmarpc::nfs::server
