#pragma once

#include "transport/provider.h"

namespace rdmarpc::iwarp {

/// iWARP on a TCP socket (RFC 5040, 5041, 5044 and 6581). It needs no device.
std::unique_ptr<transport::Provider> make_provider(transport::Context& context);

}  // namespace rdmarpc::iwarp
