#include "tests/sim/ledger.h"

#include <boost/container_hash/hash.hpp>

namespace rdmarpc::sim {
namespace {

constexpr std::byte kPoison{0xa5};
constexpr std::size_t kResultsStart = 40'009;

/// Each call has its own part of one random text.
Bytes content(std::size_t start, std::size_t size) {
  static const std::vector<std::byte> kText = [] {
    std::vector<std::byte> text(256 * kKiB);
    std::ranges::generate(text,
                          [next = std::minstd_rand()]() mutable { return std::byte(next()); });
    return text;
  }();
  return Bytes(kText).subspan(start * 13 % (128 * kKiB), size);
}

template <typename Span>
std::vector<Span> pieces_of(Span whole, bool scattered) {
  if (!scattered) return {whole};
  return {whole.first(whole.size() / 3), whole.subspan(whole.size() / 3)};
}

}  // namespace

void Ledger::require(bool holds, std::string_view what) {
  if (!holds) violations.emplace_back(what);
}

std::size_t Ledger::start(Client& client, const CallShape& shape, transport::Job then) {
  const std::size_t number = entries_.size();
  const Bytes argument = content(number, shape.argument_bytes);
  Entry& entry = entries_.emplace_back(Entry{.shape = shape,
                                             .client = &client,
                                             .argument = {argument.begin(), argument.end()},
                                             .result = Memory(shape.result_bytes)});
  Call call = client.prepare(shape.procedure);
  call.args().u64(number);
  shape.bulk_argument ? call.args().bulk_pieces(pieces_of(Bytes(entry.argument), shape.scattered))
                      : call.args().opaque(entry.argument);
  call.args().u64(number);
  if (shape.bulk_result)
    call.expect_bulk_pieces(pieces_of(MutableBytes(entry.result), shape.scattered));
  call.max_results(16 + (shape.bulk_result ? 0 : shape.result_bytes));
  call.timeout(shape.timeout).resendable(shape.resendable);
  if (shape.resendable && shape.keeps_address) call.resendable_to_same_address();
  if (shape.via) call.via(*shape.via);
  entry.id = call.id();
  ++pending_;
  client.call(std::move(call),
              [this, number, then = std::move(then)](Result<Reply> outcome) mutable {
                complete(number, outcome);
                if (then) then();
              });
  return number;
}

void Ledger::cancel(std::size_t number) {
  Entry& entry = entries_.at(number);
  entry.cancelled = true;
  has_abandoned_ = has_abandoned_ || !entry.shape.is_reverse;
  entry.client->cancel(entry.id);
}

void Ledger::serve(Request& request, std::size_t server, int life) {
  const std::size_t number = request.args().u64();
  const Bytes argument = request.args().opaque(UINT32_MAX);
  if (request.args().u64() != number || number >= entries_.size()) {
    return require(false, "a handler got a call that nobody made");
  }
  Entry& entry = entries_[number];
  const CallShape& shape = entry.shape;
  require(std::ranges::equal(argument, content(number, shape.argument_bytes)),
          "a handler got wrong bytes");
  const auto [last_life, is_first_here] = entry.last_lives.try_emplace(server, life);
  const bool again = !is_first_here && std::exchange(last_life->second, life) == life;
  require(shape.via.value_or(server) == server, "a call went elsewhere than it was told to");
  if (is_first_here && entry.last_lives.size() > 1) {
    ++tally_["calls that ran on two servers"];
    require(!shape.keeps_address, "a call that is unsafe to repeat ran on two servers");
  }
  require(!again || !shape.cached || !cache_holds_all, "a cached procedure ran twice");
  require(++entry.runs == 1 || shape.resendable, "a call that is not resendable ran twice");
  if (entry.runs > 1) ++tally_["calls that ran again"];

  const MutableBytes result = request.allocate(shape.result_bytes);
  copy_bytes(content(kResultsStart + number, result.size()), result);
  shape.bulk_result ? request.results().bulk(result) : request.results().opaque(result);
  request.results().u64(number);
}

void Ledger::complete(std::size_t number, const Result<Reply>& outcome) {
  Entry& entry = entries_[number];
  require(++entry.completions == 1, "a call completed twice");
  --pending_;
  boost::hash_combine(digest_,
                      number * 16 + (outcome ? 15 : static_cast<int>(outcome.error().kind)));
  require(!network_.exposes(entry.argument) && !network_.exposes(entry.result),
          "a call completed while its memory was exposed");
  if (outcome) {
    ++tally_[entry.shape.is_reverse ? "reverse calls that succeeded" : "calls that succeeded"];
    require(entry.last_lives.contains(outcome->address()), "a reply named the wrong address");
    Decoder results = outcome->results();
    const Bytes result = entry.shape.bulk_result ? Bytes(entry.result).first(results.bulk())
                                                 : results.opaque(UINT32_MAX);
    require(entry.runs > 0 && results.u64() == number &&
                std::ranges::equal(result, content(kResultsStart + number, entry.result.size())),
            "a caller got wrong bytes");
  } else {
    check_failure(entry, outcome.error());
  }
  std::ranges::fill(entry.argument, kPoison);
  std::ranges::fill(entry.result, kPoison);
}

void Ledger::check_failure(Entry& entry, const Error& error) {
  ++failures_;
  entry.said_not_run = !error.may_have_run;
  const std::string calls = entry.shape.is_reverse ? "reverse calls" : "calls";
  if (error.kind == ErrorKind::kTimedOut) {
    ++tally_[calls + " that timed out"];
    has_abandoned_ = has_abandoned_ || !entry.shape.is_reverse;
  } else if (error.kind == ErrorKind::kCancelled) {
    ++tally_[calls + " that were cancelled"];
    require(entry.cancelled, "a call was cancelled by nobody");
  } else {
    ++tally_[calls + " lost with their connection"];
    const bool is_bound = servers > 1 && (entry.shape.keeps_address || entry.shape.via);
    if (is_bound && entry.shape.resendable) ++tally_["calls lost with their address"];
    require(!error.rejection && (!entry.shape.resendable || is_bound),
            "a false error: " + error.message);
  }
}

void Ledger::close() {
  for (const Entry& entry : entries_) {
    require(entry.completions > 0, "a call never completed");
    require(!entry.said_not_run || entry.runs == 0, "a call ran, though its error said otherwise");
    require(std::ranges::count(entry.result, kPoison) == std::ssize(entry.result),
            "memory was written after its call had completed");
  }
}

}  // namespace rdmarpc::sim
