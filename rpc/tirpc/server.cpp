// libtirpc's SVCXPRT, on a Request.
#include <rdmarpc/server.h>
#include <rdmarpc/tirpc.h>

#include <mutex>

#include "proto/bytes.h"
#include "rpc/tirpc/xdr_stream.h"
#include "transport/socket_address.h"

namespace rdmarpc {
namespace tirpc {
namespace {

Rejection rejection_in(const reply_body& reply) {
  if (reply.rp_stat == MSG_ACCEPTED) {
    const accepted_reply& accepted = reply.rp_acpt;
    if (accepted.ar_stat != PROG_MISMATCH) return {.status = static_cast<Status>(accepted.ar_stat)};
    return {Status::kProgMismatch, accepted.ar_vers.low, accepted.ar_vers.high};
  }
  const rejected_reply& denied = reply.rp_rjct;
  if (denied.rj_stat == RPC_MISMATCH)
    return {Status::kRpcMismatch, denied.rj_vers.low, denied.rj_vers.high};
  return {.status = Status::kAuthError, .auth = static_cast<AuthStat>(denied.rj_why)};
}

/// One transport handle, which stands for each call in turn. It stays valid between calls, where it
/// refuses to decode or answer.
class ServerBridge {
 public:
  explicit ServerBridge(void (*dispatch)(svc_req*, SVCXPRT*)) : dispatch_(dispatch) {
    static constexpr struct SVCXPRT::xp_ops2 kControl{
        [](SVCXPRT*, u_int, void*) -> bool_t { return FALSE; }};
    handle_.xp_fd = -1;
    handle_.xp_ops = operations();
    handle_.xp_ops2 = &kControl;
    handle_.xp_p1 = this;
  }

  void serve(Request request) {
    // rpcgen's code keeps its results in statics, which several servers would share.
    static std::mutex one_at_a_time;
    const std::scoped_lock lock(one_at_a_time);
    request_ = std::move(request);
    describe_peer();
    const Procedure& procedure = request_.procedure();
    svc_req call{};
    call.rq_prog = procedure.program;
    call.rq_vers = procedure.version;
    call.rq_proc = procedure.number;
    call.rq_xprt = &handle_;
    if (const AuthSys* const caller = request_.auth_sys()) describe_caller(*caller, call);
    dispatch_(&call, &handle_);
    if (request_) std::move(request_).ignore();
  }

 private:
  static ServerBridge& of(SVCXPRT* handle) { return *static_cast<ServerBridge*>(handle->xp_p1); }

  static const struct SVCXPRT::xp_ops* operations() {
    static constexpr struct SVCXPRT::xp_ops kTable{
        .xp_recv = [](SVCXPRT*, rpc_msg*) -> bool_t { return FALSE; },
        .xp_stat = [](SVCXPRT*) { return XPRT_IDLE; },
        .xp_getargs = [](SVCXPRT* handle, xdrproc_t routine, void* value) -> bool_t {
          Request& request = of(handle).request_;
          return request && decode(request.args().rest(), routine, value) ? TRUE : FALSE;
        },
        .xp_reply = [](SVCXPRT* handle, rpc_msg* message) -> bool_t {
          return of(handle).reply(message->rm_reply) ? TRUE : FALSE;
        },
        .xp_freeargs = [](SVCXPRT*, xdrproc_t routine,
                          void* value) { return free_decoded(routine, value); },
        .xp_destroy = [](SVCXPRT*) {}};
    return &kTable;
  }

  bool reply(const reply_body& body) noexcept try {
    if (!request_) return false;
    if (body.rp_stat != MSG_ACCEPTED || body.rp_acpt.ar_stat != SUCCESS) {
      std::move(request_).reject(rejection_in(body));
      return true;
    }
    if (!encode(request_.results(), body.rp_acpt.ar_results.proc, body.rp_acpt.ar_results.where)) {
      request_.results().require(false);  // Only a rejection can follow.
      return false;
    }
    std::move(request_).reply();
    return true;
  } catch (const std::exception&) {
    return false;
  }

  void describe_peer() {
    const transport::SocketAddress peer(&request_.peer_address());
    std::memcpy(&handle_.xp_raddr, peer.get(), peer.size());
    handle_.xp_addrlen = static_cast<int>(peer.size());
    handle_.xp_rtaddr = {peer.size(), peer.size(), &handle_.xp_raddr};
    netid_ = request_.over_rdma() ? "rdma" : "tcp";
    if (peer.family() == AF_INET6) netid_ += '6';
    handle_.xp_netid = netid_.data();
  }

  /// From a copy, since the function may look at these after it has answered.
  void describe_caller(const AuthSys& caller, svc_req& call) {
    caller_ = caller;
    cooked_ = {caller_.stamp, caller_.machine_name.data(), caller_.uid,
               caller_.gid,   to_u32(caller_.gids.size()), caller_.gids.data()};
    XdrWriter raw(std::as_writable_bytes(std::span(raw_)));
    encode(raw, as_routine(xdr_authunix_parms), &cooked_);
    call.rq_cred = {AUTH_SYS, raw_.data(), to_u32(raw.written().size())};
    call.rq_clntcred = &cooked_;
  }

  void (*dispatch_)(svc_req*, SVCXPRT*);
  SVCXPRT handle_{};
  Request request_;
  std::string netid_;
  AuthSys caller_;
  authunix_parms cooked_{};
  std::array<char, MAX_AUTH_BYTES> raw_{};
};

}  // namespace
}  // namespace tirpc

void add_dispatch(Server& server, rpcprog_t program, rpcvers_t version,
                  void (*dispatch)(svc_req*, SVCXPRT*)) {
  server.add_version(
      program, version,
      [bridge = std::make_unique<tirpc::ServerBridge>(dispatch)](Request request) {
        bridge->serve(std::move(request));
      },
      RunOn::kInOrder);
}

}  // namespace rdmarpc
