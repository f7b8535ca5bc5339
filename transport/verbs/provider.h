#pragma once

#include "transport/provider.h"

namespace rdmarpc::verbs {

/// RDMA devices, through libibverbs and librdmacm.
std::unique_ptr<transport::Provider> make_provider(transport::Context& context);

}  // namespace rdmarpc::verbs
