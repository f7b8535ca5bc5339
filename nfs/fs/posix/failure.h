#pragma once

#include <cstring>
#include <exception>
#include <new>

#include "transport/loop/descriptor.h"

namespace rdmarpc::nfs::posix {

using transport::Descriptor;

/// Ends an operation with an errno value.
class Failure : public std::exception {
 public:
  explicit Failure(int error) : error_(error) {}
  [[nodiscard]] int error() const { return error_; }
  [[nodiscard]] const char* what() const noexcept override {
    const char* const text = strerrordesc_np(error_);
    return text != nullptr ? text : "unknown error";
  }

 private:
  int error_;
};

[[noreturn]] inline void fail_with_errno() { throw Failure(errno); }

/// Something has run out that may be there at the next try.
inline bool is_shortage(int error) {
  return error == EAGAIN || error == EMFILE || error == ENFILE || error == ENOMEM;
}

/// For the result of a system call.
template <typename T>
T checked(T result) {
  if (result < 0) fail_with_errno();
  return result;
}

/// Calls `put`, a system call that is given the bytes done so far, until there are `count`. Returns
/// how many there are. An error after some progress is left for the next call to meet.
template <typename Put>
std::size_t put_all(std::size_t count, Put put) {
  std::size_t done = 0;
  while (done < count) {
    const ssize_t more = put(done);
    if (more < 0 && errno == EINTR) continue;
    if (more < 0 && done == 0) fail_with_errno();
    if (more <= 0) break;
    done += static_cast<std::size_t>(more);
  }
  return done;
}

inline void require(bool condition, int otherwise) {
  if (!condition) throw Failure(otherwise);
}

/// Runs `step`, and returns the error that it fails with, or 0.
template <typename Step>
int error_of(Step step) {
  try {
    step();
    return 0;
  } catch (const Failure& failure) {
    return failure.error();
  } catch (const std::bad_alloc&) {
    return ENOMEM;
  }
}

/// For a step that a call can do without. Once a call has taken effect, it must not report that it
/// has not: its client would send it again, or tell its user that nothing has changed.
template <typename Step>
void if_possible(Step step) {
  error_of(step);
}

}  // namespace rdmarpc::nfs::posix
