#pragma once

#include <cstring>
#include <exception>
#include <new>

#include "nfs/protocol/nfs3_status.h"
#include "transport/loop/descriptor.h"

namespace rdmarpc::nfsd {

using transport::Descriptor;

/// Ends a call with an NFS status.
class Failure : public std::exception {
 public:
  explicit Failure(nfsstat3 status) : status_(status) {}
  [[nodiscard]] nfsstat3 status() const { return status_; }
  [[nodiscard]] const char* what() const noexcept override {
    return strerrordesc_np(proto::errno_for(status_));
  }

 private:
  nfsstat3 status_;
};

[[noreturn]] inline void fail_with_errno(int error = errno) {
  throw Failure(proto::status_for(error));
}

/// For the result of a system call.
template <typename T>
T checked(T result) {
  if (result < 0) fail_with_errno();
  return result;
}

inline void require(bool condition, nfsstat3 otherwise) {
  if (!condition) throw Failure(otherwise);
}

/// Runs `step`, and returns the status that it fails with, or NFS3_OK.
template <typename Step>
nfsstat3 outcome_of(Step step) {
  try {
    step();
    return NFS3_OK;
  } catch (const Failure& failure) {
    return failure.status();
  } catch (const std::bad_alloc&) {
    return proto::status_for(ENOMEM);
  }
}

/// For a step that a call can do without. Once a call has taken effect, it must not report that it
/// has not: its client would send it again, or tell its user that nothing has changed.
template <typename Step>
void if_possible(Step step) {
  outcome_of(step);
}

}  // namespace rdmarpc::nfsd
