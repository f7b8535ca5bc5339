#pragma once

#include <rdmarpc/server.h>

#include "rpc/client/destination.h"
#include "rpc/runtime/runtime.h"

namespace rdmarpc::detail {

/// What answers the calls that a client's server makes to it: a server without listeners, on the
/// client's own threads.
struct ReverseService {
  Server server;
  std::vector<Destination::ServeReverse> by_thread;
};

/// `warn` runs on the first thread. This is in rpc/reverse, which knows both clients and servers.
ReverseService make_reverse_service(const std::vector<std::shared_ptr<Runtime>>& runtimes,
                                    const ClientOptions& options, const transport::Scheme& scheme,
                                    std::function<void(std::string_view)> warn);

}  // namespace rdmarpc::detail
