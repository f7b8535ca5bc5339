#pragma once

#include <test_program.rdmarpc.h>

namespace rdmarpc::test_program {

/// Adds daemon/test_program/test_program.x to the server, which must stay in place, and stop before
/// this goes.
[[nodiscard]] std::unique_ptr<rdmarpc_test_1_server> make_test_service(Server& server);

}  // namespace rdmarpc::test_program
