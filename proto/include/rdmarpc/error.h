#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <system_error>
#include <utility>
#include <variant>

#include <rdmarpc/export.h>

namespace rdmarpc {

/// What went wrong, classed by what a caller can do about it.
enum class ErrorKind : std::uint8_t {
  kInvalid,       ///< The caller's own input is wrong. Trying again cannot help.
  kUnreachable,   ///< No connection could be made.
  kDisconnected,  ///< The connection was lost.
  kTimedOut,      ///< The deadline passed.
  kCancelled,     ///< The caller cancelled the call or closed the client.
  kRejected,      ///< The server answered with an error: see Error::rejection.
  kProtocol,      ///< The peer broke the protocol.
  kNoResources,   ///< This host ran out of something, such as locked memory.
  kFailed,        ///< A file server could not do what was asked: see Error::code.
};

/// The RPC statuses of RFC 5531 other than SUCCESS, and the transport errors of RFC 8166.
enum class Status : std::uint8_t {
  kProgUnavail = 1,  // The first five have their accept_stat values.
  kProgMismatch,
  kProcUnavail,
  kGarbageArgs,
  kSystemErr,
  kRpcMismatch,
  kAuthError,
  kErrVers,
  kErrChunk,
};

/// Why credentials were refused (RFC 5531, 9). A peer may send other values.
enum class AuthStat : std::uint32_t {
  kOk = 0,
  kBadCred = 1,
  kRejectedCred = 2,
  kBadVerf = 3,
  kRejectedVerf = 4,
  kTooWeak = 5,
  kInvalidResp = 6,
  kFailed = 7,
};

/// A server's answer that is not a result. A plain value.
struct Rejection {
  Status status = Status::kSystemErr;
  std::uint32_t low = 0;  ///< With the three version mismatches: the range that the server has.
  std::uint32_t high = 0;
  AuthStat auth = AuthStat::kOk;  ///< With kAuthError.
};

/// A plain value.
struct Error {
  ErrorKind kind = ErrorKind::kInvalid;
  std::string message{};  ///< Names the cause. A peer's text is quoted and escaped.
  /// For a call: false means that the procedure certainly did not run.
  bool may_have_run = false;
  std::optional<Rejection> rejection{};
  /// With kFailed, for a missing RDMA device, for the system's reason why no connection was made,
  /// and for a client that fork() has copied (ECHILD). It compares with std::errc.
  std::error_code code{};
};

/// What Result::value() throws. A plain value.
class RDMARPC_API Exception : public std::runtime_error {
 public:
  explicit Exception(const Error& error)
      : std::runtime_error(error.message),
        kind_(error.kind),
        may_have_run_(error.may_have_run),
        rejection_(error.rejection),
        code_(error.code) {}
  [[nodiscard]] Error error() const { return {kind_, what(), may_have_run_, rejection_, code_}; }

 private:
  ErrorKind kind_;
  bool may_have_run_;
  std::optional<Rejection> rejection_;
  std::error_code code_;
};

/// A value or an Error: test it before using `*`, `->` or error(). For threads, it is as T is.
template <typename T = std::monostate>
class [[nodiscard]] Result {
 public:
  Result() = default;
  Result(T value) : state_(std::in_place_index<0>, std::move(value)) {}
  Result(Error error) : state_(std::in_place_index<1>, std::move(error)) {}

  explicit operator bool() const { return state_.index() == 0; }
  T& operator*() & { return std::get<0>(state_); }
  const T& operator*() const& { return std::get<0>(state_); }
  T operator*() && { return std::get<0>(std::move(state_)); }
  T* operator->() { return &std::get<0>(state_); }
  const T* operator->() const { return &std::get<0>(state_); }
  [[nodiscard]] const Error& error() const { return std::get<1>(state_); }
  /// The value, for callers who would rather catch an Exception.
  T value() && { return std::move(value()); }
  T& value() & {
    throw_if_error();
    return **this;
  }
  [[nodiscard]] const T& value() const& {
    throw_if_error();
    return **this;
  }

 private:
  void throw_if_error() const {
    if (!*this) throw Exception(error());
  }

  std::variant<T, Error> state_;
};

}  // namespace rdmarpc
