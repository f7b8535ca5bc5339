// RFC 1813, appendix II. Arguments and results all start with a cookie.
#include "daemon/lock_refusal.h"

namespace rdmarpc {
namespace {

enum NlmProcedure : std::uint8_t {
  kTest = 1,
  kLock = 2,
  kCancel = 3,
  kUnlock = 4,
  kShare = 20,
  kUnshare = 21,
  kUnmonitoredLock = 22,
};
enum NlmStatus : std::uint8_t { kGranted = 0, kDeniedNoLocks = 2 };
constexpr std::uint32_t kMaxCookieBytes = 1024;

}  // namespace

void add_lock_refusal(Server& server) {
  for (const NlmProcedure number :
       {kTest, kLock, kCancel, kUnlock, kShare, kUnshare, kUnmonitoredLock}) {
    server.add(
        {kLockProgram, kLockVersion, number}, [number, log = server.logger()](Request request) {
          const bool gives_up_lock = number == kCancel || number == kUnlock || number == kUnshare;
          if (!gives_up_lock) {
            request.count_as_error();
            log(LogLevel::kWarning,
                request.peer() +
                    ": refused a lock: NFS version 3 has none here. Mount with 'nolock' "
                    "for locks that hold on that client alone");
          }
          request.results().opaque(request.args().opaque(kMaxCookieBytes));
          request.results().u32(gives_up_lock ? kGranted : kDeniedNoLocks);
          if (number == kShare || number == kUnshare) request.results().u32(0);  // The sequence.
          std::move(request).reply();
        });
  }
}

}  // namespace rdmarpc
