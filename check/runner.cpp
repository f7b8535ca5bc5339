// Finds the server, and runs each check that the plan allows.
#include "check/checks/checks.h"
#include "proto/rpc_message.h"
#include "proto/text.h"

namespace rdmarpc::check {
namespace {

/// The malformed messages come last, since a server may not survive them.
Checks all_checks() {
  Checks all;
  for (const auto group : {connection_checks, long_message_checks, invalidation_checks,
                           read_chunk_checks, write_chunk_checks, reply_chunk_checks,
                           read_depth_checks, bad_header_checks, bad_chunk_checks}) {
    std::ranges::copy(group(), std::back_inserter(all));
  }
  return all;
}

std::string describe_connection(const Peer& peer) {
  const transport::Link& link = peer.link();
  const proto::PrivateData server = proto::decode_private_data(link.peer_private_data);
  const std::string way =
      link.device.empty()
          ? fmt::format("MPA revision {}, CRC {}", link.mpa_revision, link.crc ? "on" : "off")
          : "device " + printable(link.device);
  return fmt::format("{}, {}; the server sends {} and receives {} bytes inline, and {} R",
                     peer.session().address.to_string(), way, server.send_bytes,
                     server.receive_bytes, server.remote_invalidation ? "sets" : "clears");
}

/// A host's name may have several addresses, of which only one serves.
Peer connect_to_any(Session& session) {
  const auto addresses = transport::resolve(session.url().host, session.url().port).value();
  for (std::size_t i = 0;; ++i) {
    session.address = addresses.at(i);
    try {
      return Peer(session);
    } catch (const Exception&) {
      if (i + 1 == addresses.size()) throw;
    }
  }
}

/// An answer that makes no sense is no refusal: the checks will say what is wrong with it.
std::optional<Rejection> refusal_of_null(Peer& peer) try {
  const Call call = peer.session().null_call();
  return rejection(call, peer.exchange(call));
} catch (const Finding&) {
  return std::nullopt;
}

/// Sets the session's address and program.
Summary find_server(Session& session) {
  Peer peer = connect_to_any(session);
  std::optional<Rejection> refusal = Rejection{.status = Status::kProgUnavail};
  for (const Procedure& candidate : session.plan().candidates) {
    session.null_procedure = candidate;
    refusal = refusal_of_null(peer);
    if (!refusal) return {candidate, describe_connection(peer)};
  }
  throw Exception(proto::rejection_error(*refusal));
}

bool still_answers(Session& session) try {
  Peer peer(session);
  refusal_of_null(peer);
  return true;
} catch (const Exception&) {
  return false;
}

Outcome attempt(const Check& check, Session& session, bool server_answers) {
  Outcome outcome{check.name, Verdict::kPass, check.citation, check.sent, {}};
  try {
    if (check.needs_path()) std::ignore = session.directory();
    if (!server_answers) skip("the server no longer answers");
    session.breach.reset();
    outcome.seen = check.run(session);
    if (session.breach && !check.needs_faults()) throw Finding(*session.breach);
  } catch (const Finding& finding) {
    outcome.verdict = finding.verdict();
    outcome.citation = finding.citation().value_or(check.citation);
    outcome.seen = finding.what();
  } catch (const Exception& failure) {
    // A lack of locked memory on this host is not the server's fault.
    const bool is_ours = failure.error().kind == ErrorKind::kNoResources;
    outcome.verdict = is_ours ? Verdict::kSkipped : Verdict::kWeakness;
    outcome.seen = failure.what();
  }
  outcome.seen = printable(outcome.seen);
  return outcome;
}

bool is_planned(const Check& check, const Plan& plan) {
  const bool is_named = std::ranges::count(plan.only, check.name) > 0;
  if (is_named && check.needs_faults() && !plan.faults) {
    throw Exception({ErrorKind::kInvalid,
                     fmt::format("{} sends a malformed message, and needs --faults", check.name)});
  }
  return plan.only.empty() ? plan.faults || !check.needs_faults() : is_named;
}

}  // namespace

std::vector<std::string> names() {
  std::vector<std::string> all;
  for (const Check& check : all_checks()) all.emplace_back(check.name);
  return all;
}

Summary run(const Plan& plan, const std::function<void(const Outcome&)>& report) {
  Checks checks = all_checks();
  std::erase_if(checks, [&](const Check& check) { return !is_planned(check, plan); });
  Session session(plan);
  Summary summary = find_server(session);
  for (const Check& check : checks) {
    Outcome outcome = attempt(check, session, summary.still_answers);
    // Otherwise each later check would wait out its own timeout.
    if (outcome.failed() && !still_answers(session)) {
      summary.still_answers = false;
      outcome.seen += "; since then the server answers no new connection";
    }
    report(outcome);
  }
  return summary;
}

}  // namespace rdmarpc::check
