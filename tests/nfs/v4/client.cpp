#include "tests/nfs/v4/client.h"

namespace rdmarpc::test::v4 {
namespace {

constexpr std::uint32_t kCallbackProgram = 0x4000'0000;
constexpr std::size_t kSequenceResultBytes = 8 + 36;

Data bitmap(std::initializer_list<attribute4> set) {
  std::array<std::uint32_t, 3> bits{};
  for (const attribute4 member : set) bits.at(member / 32) |= 1U << member % 32;
  return words({3, bits[0], bits[1], bits[2]});
}

}  // namespace

Data attributes(std::initializer_list<attribute4> set, const Data& values) {
  return bitmap(set) + opaque(values);
}

Data get(std::initializer_list<attribute4> set) { return words({OP_GETATTR}) + bitmap(set); }

Data exchange_id(const std::string& owner, std::uint64_t verifier) {
  return words({OP_EXCHANGE_ID}) + hyper(verifier) + name(owner) + words({0, SP4_NONE, 0});
}

Data Answer::value() const {
  if (status != NFS4_OK) throw std::runtime_error("the status is " + std::to_string(status));
  return rest;
}

Session::Session(const std::string& url, const std::string& owner, const SessionOptions& options) {
  reconnect(url);
  const Data exchanged = send({exchange_id(owner, options.verifier)}).value();
  client_id = exchanged.part(8, 8);
  const Data fore = words({0, 1'100'000, 1'100'000, 2048, 100, options.slots, 0});
  const Data back = words({0, 4096, 4096, 0, 2, 1, 0});
  const Data created = send({words({OP_CREATE_SESSION}) + exchanged.part(8, 12) +
                             words({CREATE_SESSION4_FLAG_CONN_BACK_CHAN}) + fore + back +
                             words({kCallbackProgram, 1, FLAVOR4_NONE})})
                           .value();
  id = created.part(8, 16);
  slots = word_at(created, 13);
  if (options.completes_reclaim) std::ignore = run({words({OP_RECLAIM_COMPLETE, 0})}).value();
}

void Session::reconnect(const std::string& url) {
  connection = Client::connect(url, {.reverse_credits = 1}).value();
  connection->handlers().add({kCallbackProgram, 1, 1},
                             [this](Request request) { answer_callback(std::move(request)); });
}

void Session::answer_callback(Request request) {
  const Data call(request.args().rest());
  request.results().fixed(words({NFS4_OK, 0, 2, OP_CB_SEQUENCE, NFS4_OK}) + call.part(20, 24) +
                          words({0, 0, OP_CB_NOTIFY_LOCK, NFS4_OK}));
  std::move(request).reply();
  const std::scoped_lock lock(mutex_);
  if (word_at(call, 14) == OP_CB_NOTIFY_LOCK) notices_.push_back(call.part(60));
  has_notice_.notify_all();
}

Data Session::next_notice() {
  std::unique_lock lock(mutex_);
  if (!has_notice_.wait_for(lock, std::chrono::seconds(30), [&] { return !notices_.empty(); }))
    throw std::runtime_error("no callback has come");
  Data next = std::move(notices_.front());
  notices_.pop_front();
  return next;
}

Call Session::prepare(const std::vector<Data>& operations, std::uint32_t minor_version) {
  Call call = connection.value().prepare({NFS4_PROGRAM, NFS_V4, NFSPROC4_COMPOUND}, caller);
  call.args().words(0, minor_version, operations.size());
  for (const Data& operation : operations) call.args().fixed(operation);
  call.max_results(100'000);
  return call;
}

Answer Session::send(const std::vector<Data>& operations, std::uint32_t minor_version) {
  const Reply reply = connection.value().call(prepare(operations, minor_version)).value();
  const Data all(reply.results().rest());
  return {static_cast<nfsstat4>(word_at(all, 0)), word_at(all, 2), all.part(12)};
}

Data Session::sequence(bool caches) {
  return words({OP_SEQUENCE}) + id + words({++sequence_, 0, 0, caches ? 1U : 0U});
}

Answer Session::run(std::vector<Data> operations, bool caches) {
  operations.insert(operations.begin(), sequence(caches));
  const Answer answer = send(operations);
  if (word_at(answer.rest, 1) != NFS4_OK) {
    --sequence_;
    return {answer.status, 0, {}};
  }
  flags = word_at(answer.rest, 10);
  return {answer.status, answer.count - 1, answer.rest.part(kSequenceResultBytes)};
}

Answer Session::on(const Data& handle, const Data& operation) {
  const Answer answer = run({put(handle), operation}, false);
  return {answer.status, answer.count, answer.count == 2 ? answer.rest.part(16) : Data()};
}

Data Session::find(const Data& directory, std::string_view entry) {
  const Data found = run({put(directory), look_up(entry), words({OP_GETFH})}).value();
  return found.part(28, word_at(found, 6));
}

Data Session::attributes_of(const Data& handle, std::initializer_list<attribute4> set) {
  const Data found = on(handle, get(set)).value();
  return found.part(std::size_t{4} * (word_at(found, 0) + 2));
}

Answer Session::open(const Data& file, const Opening& how) {
  return on(file, words({OP_OPEN, 0, how.access, how.deny}) + client_id + name(how.owner) +
                      (how.reclaims ? words({0, CLAIM_PREVIOUS, 0}) : words({0, CLAIM_FH})));
}

Answer Session::create(const Data& directory, std::string_view entry, const Data& how) {
  return on(directory, words({OP_OPEN, 0, OPEN4_SHARE_BOTH, 0}) + client_id + name("opener") +
                           words({1}) + how + words({CLAIM_NULL}) + name(entry));
}

Answer Session::close(const Data& file, const Data& opened) {
  return on(file, words({OP_CLOSE, 0}) + opened);
}

Answer Session::lock(const Data& file, const Data& opened, const Locking& how) {
  return on(file, words({OP_LOCK, how.type, how.reclaims ? 1U : 0U}) + hyper(how.offset) +
                      hyper(how.length) + words({1, 0}) + opened + words({0}) + client_id +
                      name(how.owner));
}

Answer Session::unlock(const Data& file, const Data& locked, std::uint64_t offset,
                       std::uint64_t length) {
  return on(file, words({OP_LOCKU, WRITE_LT, 0}) + locked + hyper(offset) + hyper(length));
}

Answer Session::write(const Data& file, const Data& stateid, const Data& content) {
  return on(file, words({OP_WRITE}) + stateid + words({0, 0, UNSTABLE4}) + opaque(content));
}

}  // namespace rdmarpc::test::v4
