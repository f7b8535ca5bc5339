#include "nfs/server/v4/program.h"

#include "nfs/protocol/nfs4_status.h"
#include "nfs/server/v4/compound.h"

namespace rdmarpc::nfs::v4 {
namespace {

/// That is how a client renews its lease, which must not wait for a worker.
bool is_lone_sequence(XdrReader args) {
  XdrReader head = args;
  head.opaque(NFS4_OPAQUE_LIMIT);
  const auto [minor_version, count] = head.words<2>();
  return count == 1 && Arguments(args).sequence() != nullptr;
}

/// For a WRITE to a disk that is stuck. The client sends it again and again, and its data would
/// fill the link each time. Its SEQUENCE must succeed, or Linux would keep the slot for it.
bool refuse_before_reading(const Parts& parts, const sockaddr& peer, XdrReader head, Encoder& out) {
  const Arguments arguments(head);
  if (arguments.sequence() == nullptr || !arguments.has_known_minor_version() ||
      arguments.number_at(1) != OP_PUTFH) {
    return false;
  }
  const std::shared_ptr<const server::Exports> exports = parts.exports->get();
  const server::ServedExport* const share = export_claimed_by(*exports, arguments);
  const server::Address client(peer);
  if (share == nullptr || !parts.shares->refuses_bulk({share, false}, client)) return false;
  std::optional<SEQUENCE4resok> sequenced = parts.state->pass_over(*arguments.sequence());
  if (!sequenced) return false;

  xdr::Writer writer(out);
  COMPOUND4res results{NFS4ERR_DELAY, arguments.head().tag, 2};
  coders::code_COMPOUND4res(writer, results);
  out.words(OP_SEQUENCE, NFS4_OK);
  coders::code_SEQUENCE4resok(writer, *sequenced);
  out.words(OP_PUTFH, NFS4ERR_DELAY);
  share->usage->count(client, {.calls = 1, .errors = 1}, counted_name(NFS4ERR_DELAY));
  return true;
}

}  // namespace

void add_program(Server& server, Parts parts) {
  const auto shared = std::make_shared<const Parts>(std::move(parts));
  const auto serve = [shared](Request request) {
    std::make_shared<Compound>(std::move(request), shared)->start();
  };
  const Procedure compound{NFS4_PROGRAM, NFS_V4, NFSPROC4_COMPOUND};
  server.add({NFS4_PROGRAM, NFS_V4, NFSPROC4_NULL},
             [](Request request) { std::move(request).reply(); });
  server.add(compound, serve, RunOn::kWorker);
  server.configure(compound,
                   {.shortcut =
                        [serve](Request& request) {
                          if (is_lone_sequence(request.args())) serve(std::move(request));
                        },
                    .reply_bytes = [](XdrReader args) { return Arguments(args).result_bytes(); },
                    .turn_away =
                        [shared](const sockaddr& peer, XdrReader head, Encoder& results) {
                          return refuse_before_reading(*shared, peer, head, results);
                        }});
}

}  // namespace rdmarpc::nfs::v4
