#pragma once

#include <rdmarpc/server.h>

namespace rdmarpc::services {

/// Serves proto/test_program.x for as long as the server lives, which must not move meanwhile.
void add_test_service(Server& server);

}  // namespace rdmarpc::services
