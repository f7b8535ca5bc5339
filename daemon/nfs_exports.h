#pragma once

#include <memory>

#include <rdmarpc/server.h>

#include "config/config.h"

namespace rdmarpc::nfsd {

/// NFS and MOUNT, version 3. It must outlive its server, or at least that server's stop().
class Service {
 public:
  /// This sets the process's umask to 0, and the server's workers
  /// keep the identity of the last caller that they served. Throws std::runtime_error.
  Service(Server& server, const config::Config& config);
  Service(const Service&) = delete;
  Service& operator=(const Service&) = delete;
  ~Service();

  /// Opens the exports of `config`. They are served once the result is called. Throws
  /// std::runtime_error.
  [[nodiscard]] std::function<void()> prepare(const config::Config& config);

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace rdmarpc::nfsd
