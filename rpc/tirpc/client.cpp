// libtirpc's CLIENT, on a Client.
#include <rdmarpc/client.h>
#include <rdmarpc/tirpc.h>

#include <condition_variable>
#include <future>

#include "proto/rpc_message.h"
#include "rpc/tirpc/xdr_stream.h"
#include "transport/loop/out_of_memory.h"
#include "transport/loop/process.h"
#include "transport/socket_address.h"
#include "transport/url.h"

namespace rdmarpc::tirpc {
namespace {

using namespace std::chrono_literals;

constexpr std::uint32_t kDefaultMaxReply = (1 << 20) + 4096;
/// A call that its caller has stopped waiting for goes on for this long. It uses no memory of the
/// caller's, and abandoning it sooner could cost the connection, and with it the next call.
constexpr auto kLinger = 25s;
/// Calls with a zero timeout block beyond this backlog, as they would on a full socket.
constexpr std::size_t kMaxBacklogBytes = std::size_t{16} << 20;
constexpr std::size_t kMinBacklogCharge = 4096;
constexpr auto kBacklogTimeout = 10min;

std::optional<std::chrono::microseconds> valid_time(const timeval& time) {
  if (time.tv_sec < 0 || time.tv_sec > 100'000'000 || time.tv_usec < 0 ||
      time.tv_usec > 1'000'000) {
    return std::nullopt;
  }
  return std::chrono::seconds(time.tv_sec) + std::chrono::microseconds(time.tv_usec);
}

rpc_err make_error(clnt_stat status, int number = 0) {
  rpc_err error{};
  error.re_status = status;
  error.re_errno = number;
  return error;
}

rpc_err translate(const Rejection& rejection) {
  constexpr std::array kStatuses{RPC_PROGUNAVAIL,    RPC_PROGVERSMISMATCH, RPC_PROCUNAVAIL,
                                 RPC_CANTDECODEARGS, RPC_SYSTEMERROR,      RPC_VERSMISMATCH,
                                 RPC_AUTHERROR,      RPC_VERSMISMATCH,     RPC_CANTRECV};
  rpc_err error = make_error(kStatuses.at(static_cast<std::size_t>(rejection.status) - 1));
  if (rejection.status == Status::kErrChunk) {
    error.re_errno = EMSGSIZE;
  } else if (rejection.status == Status::kAuthError) {
    error.re_why = static_cast<auth_stat>(std::min(rejection.auth, AuthStat::kFailed));
  } else {
    error.re_vers = {rejection.low, rejection.high};
  }
  return error;
}

rpc_err translate(const Error& error) {
  if (error.rejection) return translate(*error.rejection);
  switch (error.kind) {
    case ErrorKind::kInvalid:
      return make_error(RPC_CANTENCODEARGS);
    case ErrorKind::kTimedOut:
      return make_error(RPC_TIMEDOUT);
    case ErrorKind::kProtocol:
      return make_error(RPC_CANTDECODERES);
    case ErrorKind::kNoResources:
      return make_error(RPC_SYSTEMERROR, ENOMEM);
    default:
      return error.may_have_run ? make_error(RPC_CANTRECV, ECONNRESET)
                                : make_error(RPC_CANTSEND, error.code ? error.code.value() : EPIPE);
  }
}

class ClientBridge {
 public:
  ClientBridge(Client client, const transport::Url& url, const transport::SocketAddress& address,
               const Procedure& program)
      : program_(program),
        max_reply_(url.tuning.max_reply.value_or(kDefaultMaxReply)),
        netid_(url.scheme->netid),
        address_(address),
        client_(std::move(client)) {
    handle_ = {authnone_create(), operations(), this, netid_.data(), nullptr};
  }
  ClientBridge(const ClientBridge&) = delete;
  ClientBridge& operator=(const ClientBridge&) = delete;

  /// libtirpc had sent its zero-timeout calls by now. This waits for them while they move.
  ~ClientBridge() {
    std::unique_lock lock(backlog_mutex_);
    while (backlog_bytes_ > 0 &&
           backlog_shrank_.wait_for(lock, kLinger) == std::cv_status::no_timeout) {
    }
  }

  CLIENT* handle() { return &handle_; }

 private:
  static ClientBridge& of(CLIENT* handle) {
    return *static_cast<ClientBridge*>(handle->cl_private);
  }

  static CLIENT::clnt_ops* operations() {
    static CLIENT::clnt_ops table{
        .cl_call =
            [](CLIENT* handle, rpcproc_t number, xdrproc_t put, void* args, xdrproc_t get,
               void* results, timeval timeout) noexcept {
              ClientBridge& self = of(handle);
              if (self.process_.is_inherited()) return RPC_SYSTEMERROR;
              const std::scoped_lock lock(self.mutex_);
              try {
                self.error_ = self.call(number, put, args, get, results, timeout);
              } catch (const std::exception&) {
                self.error_ = make_error(RPC_SYSTEMERROR, ENOMEM);
              }
              return self.error_.re_status;
            },
        .cl_abort = [](CLIENT*) {},
        .cl_geterr =
            [](CLIENT* handle, rpc_err* error) {
              *error = make_error(RPC_SYSTEMERROR, ECHILD);
              if (of(handle).process_.is_inherited()) return;
              const std::scoped_lock lock(of(handle).mutex_);
              *error = of(handle).error_;
            },
        .cl_freeres = [](CLIENT*, xdrproc_t routine,
                         void* value) { return free_decoded(routine, value); },
        .cl_destroy =
            [](CLIENT* handle) {
              if (!of(handle).process_.is_inherited()) delete &of(handle);
            },
        .cl_control = [](CLIENT* handle, u_int request, void* info) -> bool_t {
          if (of(handle).process_.is_inherited()) return FALSE;
          const std::scoped_lock lock(of(handle).mutex_);
          return of(handle).control(request, info) ? TRUE : FALSE;
        }};
    return &table;
  }

  std::optional<Call> prepare(rpcproc_t number) {
    program_.number = number;
    const opaque_auth& credential = handle_.cl_auth->ah_cred;
    if (credential.oa_flavor == AUTH_NONE) return client_.prepare(program_);
    const Bytes body = std::as_bytes(std::span(credential.oa_base, credential.oa_length));
    if (credential.oa_flavor != AUTH_SYS || !proto::decode_auth_sys(body, auth_sys_))
      return std::nullopt;
    return client_.prepare(program_, auth_sys_);
  }

  rpc_err call(rpcproc_t number, xdrproc_t put, void* args, xdrproc_t get, void* results,
               const timeval& timeout) {
    if (!wait_is_set_ && valid_time(timeout)) wait_ = timeout;
    std::optional<Call> call = prepare(number);
    if (!call) return translate(Rejection{.status = Status::kAuthError, .auth = AuthStat::kFailed});
    last_xid_ = call->xid();
    if (!encode(call->args(), put, args)) return make_error(RPC_CANTENCODEARGS);

    const std::chrono::microseconds wait = valid_time(wait_).value_or(kLinger);
    const bool zero_timeout = timeout.tv_sec == 0 && timeout.tv_usec == 0;
    if (zero_timeout || wait.count() == 0) {
      send_in_background(std::move(*call));
      return make_error(zero_timeout && get == nullptr ? RPC_SUCCESS : RPC_TIMEDOUT);
    }
    std::promise<Result<Reply>> promise;
    std::future<Result<Reply>> future = promise.get_future();
    call->max_results(max_reply_).timeout(wait + kLinger);
    client_.call(std::move(*call), [promise = std::move(promise)](Result<Reply> outcome) mutable {
      promise.set_value(std::move(outcome));
    });
    if (future.wait_for(wait) != std::future_status::ready) return make_error(RPC_TIMEDOUT);
    const Result<Reply> reply = future.get();
    if (!reply) return translate(reply.error());
    return make_error(decode(reply->results().rest(), get, results) ? RPC_SUCCESS
                                                                    : RPC_CANTDECODERES);
  }

  void send_in_background(Call call) {
    const std::size_t charge = std::max(call.args().written().size(), kMinBacklogCharge);
    {
      std::unique_lock lock(backlog_mutex_);
      backlog_shrank_.wait(lock, [&] { return backlog_bytes_ < kMaxBacklogBytes; });
      backlog_bytes_ += charge;
    }
    call.one_way().timeout(kBacklogTimeout);
    client_.call(std::move(call), [this, charge](const Result<Reply>&) {
      const std::scoped_lock lock(backlog_mutex_);
      backlog_bytes_ -= charge;
      backlog_shrank_.notify_all();
    });
  }

  bool control(u_int request, void* info) {
    if (request == CLSET_FD_CLOSE || request == CLSET_FD_NCLOSE) return true;
    if (info == nullptr) return false;
    auto* const word = static_cast<std::uint32_t*>(info);
    switch (request) {
      case CLSET_TIMEOUT:
        if (!valid_time(*static_cast<timeval*>(info))) return false;
        wait_ = *static_cast<timeval*>(info);
        wait_is_set_ = true;
        return true;
      case CLGET_TIMEOUT:
        *static_cast<timeval*>(info) = wait_;
        return true;
      case CLGET_SERVER_ADDR:
        std::memcpy(info, address_.get(), address_.size());
        return true;
      case CLGET_SVC_ADDR:
        *static_cast<netbuf*>(info) = {address_.size(), address_.size(), address_.get()};
        return true;
      case CLGET_XID:
        *word = last_xid_;
        return true;
      case CLSET_XID:
        client_.set_next_xid(*word);
        return true;
      case CLGET_PROG:
      case CLGET_VERS:
        *word = request == CLGET_PROG ? program_.program : program_.version;
        return true;
      case CLSET_PROG:
      case CLSET_VERS:
        (request == CLSET_PROG ? program_.program : program_.version) = *word;
        return true;
      default:
        return false;
    }
  }

  CLIENT handle_{};
  transport::Process process_;
  std::mutex mutex_;
  Procedure program_;
  std::uint32_t max_reply_;
  std::string netid_;
  transport::SocketAddress address_;
  AuthSys auth_sys_;
  rpc_err error_{};
  timeval wait_{};
  bool wait_is_set_ = false;
  std::uint32_t last_xid_ = 0;

  std::mutex backlog_mutex_;
  std::condition_variable backlog_shrank_;
  std::size_t backlog_bytes_ = 0;
  Client client_;  ///< Last, since closing it runs callbacks.
};

/// rpc_createerr has room for a status and an errno, but not for which setting is wrong.
std::string& creation_message() {
  thread_local std::string message;
  return message;
}

CLIENT* creation_failed(const Error& why, clnt_stat status, int number = 0) {
  rpc_createerr.cf_stat = status;
  rpc_createerr.cf_error = make_error(status, number);
  creation_message() = transport::copy_of(why).message;
  return nullptr;
}

int errno_of_failed_connection(const Error& error) {
  if (error.code) return error.code.value();
  switch (error.kind) {
    case ErrorKind::kInvalid:
      return EINVAL;
    case ErrorKind::kTimedOut:
      return ETIMEDOUT;
    case ErrorKind::kNoResources:
      return ENOMEM;
    case ErrorKind::kProtocol:
      return EPROTO;
    default:
      return ECONNREFUSED;
  }
}

CLIENT* create(std::string_view text, const Procedure& program) {
  const Result<transport::Url> url = transport::parse_url(text);
  if (!url && transport::scheme_of(text) == nullptr)
    return creation_failed(url.error(), RPC_UNKNOWNPROTO);
  if (!url) return creation_failed(url.error(), RPC_SYSTEMERROR, EINVAL);
  const auto addresses = transport::resolve(url->host, url->port);
  if (!addresses) return creation_failed(addresses.error(), RPC_UNKNOWNHOST);

  ClientOptions options{.wait_out_outages = false};
  // There, unanswered calls are normal, and must not fill the window.
  if (!url->scheme->is_rdma()) options.credits = transport::kMaxCredits;
  options.max_reply_bytes = std::max(options.max_reply_bytes, url->tuning.max_reply.value_or(0));
  Result<Client> client = Client::connect(text, options);
  if (client)
    return (new ClientBridge(*std::move(client), *url, addresses->front(), program))->handle();
  return creation_failed(client.error(), RPC_SYSTEMERROR,
                         errno_of_failed_connection(client.error()));
}

}  // namespace
}  // namespace rdmarpc::tirpc

CLIENT* rdmarpc_clnt_create(const char* url, rpcprog_t program, rpcvers_t version) noexcept try {
  return rdmarpc::tirpc::create(url != nullptr ? url : "", {program, version, 0});
} catch (const std::exception&) {
  return rdmarpc::tirpc::creation_failed(rdmarpc::transport::out_of_memory(), RPC_SYSTEMERROR,
                                         ENOMEM);
}

const char* rdmarpc_clnt_create_error() noexcept {
  return rdmarpc::tirpc::creation_message().c_str();
}
