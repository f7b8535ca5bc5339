// From the server's replies to the library's errors and values. Inside this library errors are
// thrown as Exception, and attempt() ends that.
#pragma once

#include <rdmarpc/nfs.h>

#include "nfs/client/stubs.h"

namespace rdmarpc::nfs::detail {

Error error_for(unsigned status);
Error error_for(std::errc code, std::string message = {});
[[noreturn]] void bad_server(std::string_view what);
/// The server lacks the program, the version or the procedure.
bool is_unavailable(const Error& error);
/// The call or its reply was not understood, or the server had a fault that may pass. After
/// some of those the call may have run.
bool is_worth_repeating(const Error& error, bool may_run_twice);
/// How often it is, as in Linux.
inline constexpr int kMaxRepeats = 2;

Handle to_handle(const nfs_fh3& handle);
bool has_known_type(const fattr3& attributes);
Attributes to_attributes(const fattr3& attributes);

template <typename Action>
auto attempt(Action action) {
  using Value = decltype(action());
  using Outcome = Result<std::conditional_t<std::is_void_v<Value>, std::monostate, Value>>;
  try {
    if constexpr (std::is_void_v<Value>) {
      action();
      return Outcome();
    } else {
      return Outcome(action());
    }
  } catch (const Exception& error) {
    return Outcome(error.error());
  }
}

}  // namespace rdmarpc::nfs::detail
