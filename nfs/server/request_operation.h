#pragma once

#include "nfs/server/exports/exports.h"

namespace rdmarpc::nfs::server {

/// An Operation on behalf of one RPC call, whose memory it uses.
class RequestOperation : public Operation {
 public:
  explicit RequestOperation(Request& request) : request_(request) {}
  RequestOperation(const RequestOperation&) = delete;
  RequestOperation& operator=(const RequestOperation&) = delete;

  /// Takes the caller's identity, and the rest of the rules, from the export that the call is for.
  void enter(const ExportRules& rules) {
    caller = squashed_.squash(request_, rules);
    read_only = rules.read_only;
  }

  [[nodiscard]] Request& request() const { return request_; }
  MutableBytes allocate(std::size_t bytes) final { return request_.allocate(bytes); }
  void on_release(UniqueFunction<void()> action) final { request_.on_release(std::move(action)); }

 protected:
  ~RequestOperation() = default;

 private:
  Request& request_;
  Caller squashed_;
};

}  // namespace rdmarpc::nfs::server
