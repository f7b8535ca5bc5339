#include "nfs/server/v4/compound.h"

#include <fmt/format.h>

#include <boost/container_hash/hash.hpp>

#include "nfs/protocol/nfs4_status.h"
#include "nfs/server/v4/operations/table.h"
#include "proto/text.h"
#include "transport/loop/out_of_memory.h"

namespace rdmarpc::nfs::v4 {
namespace {

/// A session's limits count the RPC headers. A call's has at least this much.
constexpr std::size_t kCallHeaderBytes = 40;
constexpr std::size_t kReplyHeaderBytes = 24;
/// An operation's number and status, and the empty bitmap of a SETATTR that fails.
constexpr std::size_t kFailureBytes = 12;
constexpr std::size_t kSequenceBytes = 8 + 36;
/// No operation that changes anything has larger results.
constexpr std::size_t kChangeBytes = 64;

}  // namespace

const server::ServedExport* export_claimed_by(const server::Exports& exports,
                                              const Arguments& arguments) {
  const std::optional<std::uint32_t> id = server::export_of(arguments.first_handle());
  return id ? exports.find(*id) : nullptr;
}

void Compound::start() {
  if (!arguments().has_head()) return std::move(owned).reject(Status::kGarbageArgs);
  if (!arguments().has_known_minor_version()) {
    is_ended_ = true;
    return results().set_overall_status(status_ = NFS4ERR_MINOR_VERS_MISMATCH);
  }
  const SEQUENCE4args* const sequence = arguments().sequence();
  if ((sequence != nullptr && !take_slot(*sequence)) || !has_more()) return;
  parts().shares->run(shared_from_this(), {share_, false}, server::Address(owned.peer_address()),
                      arguments().bytes() + arguments().result_bytes());
}

template <typename Body>
void Compound::add_operation(Body body) {
  const std::uint32_t number = arguments().number_at(next_);
  results().begin_operation(is_legal(number, minor_version()) ? number : unsigned{OP_ILLEGAL});
  const auto refuse = [&](nfsstat4 status) {
    results().drop_body();
    if (number == OP_SETATTR) results().u32(0);
    return status;
  };
  is_ended_ = true;  // In case a file system throws.
  results().set_status(NFS4ERR_SERVERFAULT);
  try {
    status_ = body();
  } catch (const LimitReached& refusal) {
    is_at_limit_ = true;
    status_ = refuse(refusal.status());
  } catch (const Refusal& refusal) {
    status_ = refuse(refusal.status());
  } catch (const std::bad_alloc&) {
    status_ = refuse(NFS4ERR_DELAY);
  }
  results().set_status(status_);
  is_ended_ = status_ != NFS4_OK;
  ++next_;
}

/// A retry need not have the same bytes, since a client encodes it anew.
std::size_t Compound::fingerprint() const {
  std::size_t hash = owned.auth_sys() != nullptr ? owned.auth_sys()->uid : SIZE_MAX;
  for (const nfs_argop4& operation : arguments().operations())
    boost::hash_combine(hash, operation.argop);
  return hash;
}

bool Compound::take_slot(const SEQUENCE4args& sequence) {
  const std::uint32_t count = arguments().head().count;
  State::Sequenced taken;
  try {
    taken = state().sequence(
        {.args = sequence,
         .connection = owned.connection_id(),
         .operations = count,
         .call_bytes = kCallHeaderBytes + arguments().bytes(),
         .least_reply_bytes = kReplyHeaderBytes + results().size() + kSequenceBytes +
                              (count > 1 ? kFailureBytes : 0),
         .fingerprint = fingerprint()},
        [this]() -> Slot::Retry { return [self = shared_from_this()] { self->start(); }; });
  } catch (const Refusal& refusal) {
    add_operation([&] { return refusal.status(); });
    return false;
  }
  // The call may already be another thread's.
  if (taken.arrival == Arrival::kWaitsForOriginal) return false;
  if (taken.arrival == Arrival::kRetry && !taken.saved.bytes.empty()) {
    results().load(taken.saved);
    is_ended_ = true;
    return false;
  }
  if (taken.arrival == Arrival::kNew) {
    slot_ = &taken.session->slots[sequence.slotid];
    must_be_saved_ = sequence.cachethis != 0;
    set_window(static_cast<std::uint32_t>(taken.session->slots.size()));
    set_session(std::move(taken.session));
  }
  add_operation([&] {
    coders::code_SEQUENCE4resok(out(), taken.results);
    return NFS4_OK;
  });
  if (slot_ == nullptr && has_more()) add_operation([] { return NFS4ERR_RETRY_UNCACHED_REP; });
  return slot_ != nullptr;
}

void Compound::run() {
  while (has_more()) add_operation([this] { return run_next(); });
}

nfsstat4 Compound::run_next() {
  const std::uint32_t number = arguments().number_at(next_);
  const bool has_decoded = next_ < arguments().operations().size();
  require(has_decoded || number != OP_ILLEGAL, NFS4ERR_BADXDR);
  require(is_legal(number, minor_version()), NFS4ERR_OP_ILLEGAL);
  require(has_decoded, NFS4ERR_BADXDR);
  require(number != OP_SEQUENCE, NFS4ERR_SEQUENCE_POS);
  const OperationKind* const kind = find_operation(number);
  if (session() == nullptr) {
    require(kind != nullptr && kind->effect == Effect::kOnSessions, NFS4ERR_OP_NOT_IN_SESSION);
    require(is_at_last(), NFS4ERR_NOT_ONLY_OP);
  }
  if (kind == nullptr) return NFS4ERR_NOTSUPP;
  // The next operation must be able to say that it does not fit.
  const std::size_t reserve = is_at_last() ? 0 : kFailureBytes;
  if (kind->effect == Effect::kChanges) check_size(kChangeBytes + reserve);
  const nfsstat4 status = kind->serve(*this, arguments().operations()[next_]);
  require(results().ok(), NFS4ERR_SERVERFAULT);
  check_size(status == NFS4_OK ? reserve : 0);
  return status;
}

void Compound::check_size(std::size_t more) {
  require(results().room() >= static_cast<std::int64_t>(more), NFS4ERR_REP_TOO_BIG);
  if (session() == nullptr) return;
  const std::size_t bytes = kReplyHeaderBytes + results().size() + more;
  require(bytes <= session()->fore.maxresponsesize, NFS4ERR_REP_TOO_BIG);
  require(!must_be_saved_ || bytes <= session()->fore.maxresponsesize_cached,
          NFS4ERR_REP_TOO_BIG_TO_CACHE);
}

bool Compound::take_share_of(const server::ServedExport& share) {
  if (&share == share_) return true;
  if (!parts().shares->move(*this, {&share, false}, server::Address(owned.peer_address())))
    return false;
  share_ = &share;
  return true;
}

std::string Compound::describe() const {
  std::vector<std::string_view> names;
  for (const nfs_argop4& operation : arguments().operations()) {
    const OperationKind* const kind = find_operation(operation.argop);
    if (kind != nullptr && operation.argop != OP_PUTFH) names.push_back(kind->name);
  }
  std::string text = fmt::format("{}", fmt::join(names, ", "));
  const server::ServedExport* const share = first_share_;
  if (share != nullptr) text += " of " + share->describe_file(arguments().first_handle(), {});
  text += " by " + server::describe_caller(owned);
  return share != nullptr ? text + ", in " + share->describe() : text;
}

// NOLINTNEXTLINE(*-exception-escape): had_memory() catches all that this can throw.
Compound::~Compound() {
  if (!owned) return;
  // It was turned away, or was a retry that a later one has replaced.
  const bool is_whole = transport::had_memory([&] {
    if (has_more()) add_operation([]() -> nfsstat4 { throw Refusal(NFS4ERR_DELAY); });
  });
  if (slot_ != nullptr) give_back_slot();
  if (is_whole) transport::had_memory([&] { answer(); });
}

/// Results are saved even unasked, if they are small and have no data.
void Compound::give_back_slot() {
  const bool fits = kReplyHeaderBytes + results().size() <= session()->fore.maxresponsesize_cached;
  const bool saves = fits && (must_be_saved_ || traffic.read_bytes == 0);
  if (!saves || !transport::had_memory([&] { results().save(slot_->results); }))
    slot_->results.bytes.clear();
  if (Slot::Retry retry = state().release(*session(), *slot_)) transport::had_memory(retry);
}

void Compound::answer() {
  const std::uint32_t last = arguments().number_at(next_ > 0 ? next_ - 1 : 0);
  const bool is_absence = status_ == NFS4ERR_NOENT && (last == OP_LOOKUP || last == OP_OPEN);
  const std::string_view error = is_absence ? "" : counted_name(status_);
  if (!error.empty()) {
    traffic.errors = 1;
    owned.count_as_error();
  }
  if (const server::ServedExport* const share = entered() != nullptr ? entered() : first_share_) {
    share->usage->count(server::Address(owned.peer_address()), traffic, error);
    if ((status_ == NFS4ERR_NOSPC && last != OP_LOCK && !is_at_limit_) ||
        status_ == NFS4ERR_DQUOT) {
      exports().note_full(*share, status_ == NFS4ERR_NOSPC ? ENOSPC : EDQUOT,
                          [this] { return describe(); });
    }
  }
  results().send(owned.results());
  std::move(owned).reply();
}

}  // namespace rdmarpc::nfs::v4
