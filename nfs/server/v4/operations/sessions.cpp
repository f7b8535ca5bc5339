// Clients, their sessions, and the connections of those.
#include "nfs/server/v4/operations/table.h"

namespace rdmarpc::nfs::v4 {
namespace {

Principal principal_of(const Request& request) {
  const AuthSys* const claimed = request.auth_sys();
  return claimed != nullptr ? Principal(claimed->uid) : std::nullopt;
}

std::optional<Caller> way_back(const Context& context) {
  Result<Caller> caller = context.request().caller();
  return caller ? std::optional(*std::move(caller)) : std::nullopt;
}

/// Nothing if the client takes only RPCSEC_GSS.
std::optional<CallbackTarget> target_of(const BACKCHANNEL_CTL4args& args) {
  for (const callback_sec_parms4& each :
       std::span(args.sec_parms.sec_parms_val, args.sec_parms.sec_parms_len)) {
    if (each.flavor == FLAVOR4_NONE) return CallbackTarget{args.cb_program};
    if (each.flavor != FLAVOR4_SYS) continue;
    const auth_sys4& sys = each.callback_sec_parms4_u.sys;
    return CallbackTarget{args.cb_program,
                          AuthSys{sys.stamp,
                                  std::string(text_of(bytes_of(sys.machinename))),
                                  sys.uid,
                                  sys.gid,
                                  {sys.gids.gids_val, sys.gids.gids_val + sys.gids.gids_len}}};
  }
  return std::nullopt;
}

/// Strangers must not be able to fill the tables, or to take a client's place.
void require_client(const Context& context) {
  const int error = context.exports().admit_to_any(context.request());
  require(error == 0, error == EAGAIN ? NFS4ERR_DELAY : NFS4ERR_ACCESS);
}

nfsstat4 serve_exchange_id(Context& context, const EXCHANGE_ID4args& args) {
  const unsigned known =
      EXCHGID4_FLAGS_OF_CLIENT | (context.minor_version() >= 2 ? EXCHGID4_FLAG_SUPP_FENCE_OPS : 0);
  require((args.flags & ~known) == 0, NFS4ERR_INVAL);
  // Both need RPCSEC_GSS.
  require(args.state_protect.how != SP4_MACH_CRED, NFS4ERR_INVAL);
  require(args.state_protect.how != SP4_SSV, NFS4ERR_ENCR_ALG_UNSUPP);
  require_client(context);
  EXCHANGE_ID4resok results =
      context.state().exchange_id({.owner = std::string(text_of(bytes_of(args.ownerid))),
                                   .verifier = args.verifier,
                                   .principal = principal_of(context.request()),
                                   .address = server::Address(context.request().peer_address()),
                                   .minor_version = context.minor_version()},
                                  (args.flags & EXCHGID4_FLAG_UPD_CONFIRMED_REC_A) != 0);
  coders::code_EXCHANGE_ID4resok(context.out(), results);
  return NFS4_OK;
}

nfsstat4 serve_create_session(Context& context, const CREATE_SESSION4args& args) {
  require_client(context);
  Backchannel back{.target = target_of(args.callback), .minor_version = context.minor_version()};
  if ((args.flags & CREATE_SESSION4_FLAG_CONN_BACK_CHAN) != 0) back.caller = way_back(context);
  CREATE_SESSION4resok results = context.state().create_session(
      args, principal_of(context.request()), context.request().connection_id(), std::move(back));
  coders::code_CREATE_SESSION4resok(context.out(), results);
  return NFS4_OK;
}

nfsstat4 serve_bind_conn_to_session(Context& context, const BIND_CONN_TO_SESSION4& args) {
  require(context.session() == nullptr, NFS4ERR_NOT_ONLY_OP);
  require(
      (args.dir >= CDFC4_FORE && args.dir <= CDFC4_FORE_OR_BOTH) || args.dir == CDFC4_BACK_OR_BOTH,
      NFS4ERR_INVAL);
  std::optional<Caller> caller = args.dir != CDFC4_FORE ? way_back(context) : std::nullopt;
  require(caller || args.dir == CDFC4_FORE || args.dir == CDFC4_FORE_OR_BOTH, NFS4ERR_INVAL);
  BIND_CONN_TO_SESSION4 results{args.sessionid, CDFC4_FORE, FALSE};
  if (caller) results.dir = args.dir == CDFC4_BACK ? CDFC4_BACK : CDFS4_BOTH;
  if (context.request().over_rdma()) results.in_rdma_mode = args.in_rdma_mode;
  context.state().bind(args.sessionid, context.request().connection_id(), std::move(caller));
  coders::code_BIND_CONN_TO_SESSION4(context.out(), results);
  return NFS4_OK;
}

nfsstat4 serve_backchannel_ctl(Context& context, const BACKCHANNEL_CTL4args& args) {
  std::optional<CallbackTarget> target = target_of(args);
  if (!target) return NFS4ERR_ENCR_ALG_UNSUPP;
  context.state().set_callback_target(*context.session(), std::move(*target));
  return NFS4_OK;
}

nfsstat4 serve_destroy_session(Context& context, const sessionid4& id) {
  const Session* const own = context.session();
  require(own == nullptr || own->id.secret != id.secret || context.is_at_last(),
          NFS4ERR_NOT_ONLY_OP);
  context.state().destroy_session(id, context.request().connection_id());
  return NFS4_OK;
}

nfsstat4 serve_destroy_clientid(Context& context, std::uint64_t id) {
  require_client(context);
  context.state().destroy_client(id);
  return NFS4_OK;
}

nfsstat4 serve_reclaim_complete(Context& context, bool_t is_for_one_file_system) {
  if (is_for_one_file_system != 0) {
    std::ignore = context.current();  // No file system migrates, so there is nothing more to do.
  } else {
    context.state().complete_reclaim(context.client());
  }
  return NFS4_OK;
}

}  // namespace

std::span<const OperationKind> session_operations() {
  static constexpr auto kKinds = std::to_array<OperationKind>({
      {OP_EXCHANGE_ID, "exchange_id", with<serve_exchange_id, &Arms::exchange_id>,
       Effect::kOnSessions},
      {OP_CREATE_SESSION, "create_session", with<serve_create_session, &Arms::create_session>,
       Effect::kOnSessions},
      {OP_BIND_CONN_TO_SESSION, "bind_conn_to_session",
       with<serve_bind_conn_to_session, &Arms::bind_conn_to_session>, Effect::kOnSessions},
      {OP_DESTROY_SESSION, "destroy_session", with<serve_destroy_session, &Arms::sessionid>,
       Effect::kOnSessions},
      {OP_DESTROY_CLIENTID, "destroy_clientid", with<serve_destroy_clientid, &Arms::clientid>,
       Effect::kOnSessions},
      {OP_BACKCHANNEL_CTL, "backchannel_ctl", with<serve_backchannel_ctl, &Arms::backchannel_ctl>},
      {OP_RECLAIM_COMPLETE, "reclaim_complete", with<serve_reclaim_complete, &Arms::one_fs>},
  });
  return kKinds;
}

}  // namespace rdmarpc::nfs::v4
