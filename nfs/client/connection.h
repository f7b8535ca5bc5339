// NFS calls. Inside this library errors are thrown as Exception, and attempt() ends that.
#pragma once

#include <rdmarpc/nfs.h>

#include <future>
#include <mutex>
#include <thread>

#include "nfs/client/stubs.h"

namespace rdmarpc::nfs::detail {

inline constexpr Procedure kNfsNull{NFS_PROGRAM, NFS_V3, NFSPROC3_NULL};

Error error_for(unsigned status);
Error error_for(std::errc code, std::string message = {});
[[noreturn]] void bad_server(std::string_view what);
/// The server lacks the program, the version or the procedure.
bool is_unavailable(const Error& error);
/// The call or its reply was not understood, or the server had a fault that may pass. After
/// some of those the call may have run.
bool is_worth_repeating(const Error& error, bool may_run_twice);

/// A second try has a new XID, so no reply cache would keep these from running again.
template <typename T>
inline constexpr bool kIsResultOfChange =
    std::is_same_v<T, change3res> || std::is_same_v<T, CREATE3res> || std::is_same_v<T, RENAME3res>;

/// As Linux does, tries twice more. `send` makes the call again, and returns its outcome.
template <typename Outcome, typename Send>
Outcome repeat_if_garbled(Outcome outcome, const Send& send, bool may_run_twice = true) {
  for (int repeats = 0; repeats < 2; ++repeats) {
    if (outcome || !is_worth_repeating(outcome.error(), may_run_twice)) break;
    outcome = send();
  }
  return outcome;
}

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

inline AsOpaque opaque(std::string_view text) { return {std::as_bytes(std::span(text))}; }
inline diropargs3 place(const Handle& directory, std::string_view name) {
  return {AsOpaque{directory}, opaque(name)};
}
Handle to_handle(const nfs_fh3& handle);
bool has_known_type(const fattr3& attributes);
Attributes to_attributes(const fattr3& attributes);

/// A call in flight. Its destructor waits, so that the call's memory can go after it.
template <typename T>
class Pending {
 public:
  explicit Pending(TypedCall<T> call) {
    std::promise<Outcome> promise;
    future_ = promise.get_future();
    std::move(call).resendable().then([promise = std::move(promise)](Outcome outcome) mutable {
      promise.set_value(std::move(outcome));
    });
  }
  Pending(Pending&&) noexcept = default;
  Pending& operator=(Pending&&) = delete;
  ~Pending() {
    if (future_.valid()) future_.wait();
  }
  Result<TypedReply<T>> get() { return future_.get(); }

 private:
  using Outcome = TypedCall<T>::Outcome;
  std::future<Outcome> future_;
};

/// For any thread, once its limits are known.
class Connection {
 public:
  Connection(Client client, const MountOptions& options)
      : client_(std::move(client)),
        patience_(options.client.call_timeout),
        window_bytes_(options.window_bytes) {}

  Client& client() { return client_; }
  void ask_for_limits(const Handle& root);
  /// For a call that a mount can do without, and that some servers never answer.
  [[nodiscard]] std::chrono::nanoseconds brief_timeout() const {
    return std::min<std::chrono::nanoseconds>(patience_, std::chrono::seconds(5));
  }
  [[nodiscard]] std::uint32_t read_bytes() const { return read_bytes_; }
  [[nodiscard]] std::uint32_t write_bytes() const { return write_bytes_; }
  [[nodiscard]] std::uint32_t list_bytes() const { return list_bytes_; }
  [[nodiscard]] std::uint64_t max_file_bytes() const { return max_file_bytes_; }
  /// How many transfers of this size to keep in flight.
  [[nodiscard]] std::size_t depth(std::size_t bytes) const {
    return std::clamp<std::size_t>(window_bytes_ / bytes, 1, 64);
  }
  /// Whether the server has NFS_ACL. The first use asks it.
  bool has_acls();

  /// Asks for something that a server may lack. `send` takes a timeout, and returns the outcome.
  /// Such a server may stay silent or close the connection, but so does one that is overloaded or
  /// restarting. So this waits until `server` answers the NULL procedure of a program that it must
  /// have, and asks once more, allowing for how slow it is.
  template <typename Send>
  auto ask_if_present(Client& server, const Procedure& null, const Send& send) const {
    auto outcome = send(brief_timeout());
    if (outcome || outcome.error().rejection) return outcome;
    return send(brief_timeout() + 4 * time_to_answer(server, null));
  }

  /// `make` takes Stubs, and returns one of their calls.
  template <typename Make>
  auto start(const Make& make) {
    return Pending(make(Stubs(client_)));
  }
  /// Returns a reply of any status, or an error of RPC.
  template <typename Make>
  auto ask(const Make& make) {
    auto pending = start(make);
    return outcome_of(pending, make);
  }
  /// Returns a reply whose status is NFS3_OK.
  template <typename T, typename Make>
  TypedReply<T> finish(Pending<T>& pending, const Make& make) {
    TypedReply<T> reply = outcome_of(pending, make).value();
    if (reply.results().status != NFS3_OK) throw Exception(error_for(reply.results().status));
    return reply;
  }
  template <typename Make>
  auto call(const Make& make) {
    auto pending = start(make);
    return finish(pending, make);
  }

 private:
  static std::chrono::nanoseconds time_to_answer(Client& server, const Procedure& null);

  template <typename T, typename Make>
  Result<TypedReply<T>> outcome_of(Pending<T>& pending, const Make& make) {
    const auto began = std::chrono::steady_clock::now();
    const auto send = [&] { return start(make).get(); };
    Result<TypedReply<T>> reply = repeat_if_garbled(pending.get(), send, !kIsResultOfChange<T>);
    std::chrono::milliseconds pause{10};
    while (reply && reply->results().status == NFS3ERR_JUKEBOX &&
           std::chrono::steady_clock::now() - began < patience_) {
      std::this_thread::sleep_for(pause);
      pause = std::min(2 * pause, std::chrono::milliseconds(1000));
      reply = repeat_if_garbled(send(), send, !kIsResultOfChange<T>);
    }
    return reply;
  }

  Client client_;
  std::chrono::nanoseconds patience_;
  std::size_t window_bytes_;
  std::uint32_t read_bytes_ = 0;
  std::uint32_t write_bytes_ = 0;
  std::uint32_t list_bytes_ = 0;
  std::uint64_t max_file_bytes_ = 0;
  std::mutex acl_mutex_;
  std::optional<bool> has_acls_;
};

}  // namespace rdmarpc::nfs::detail
