// NFS version 4 on a real directory. An input is a byte of settings, three unused ones, and up to
// 12 COMPOUNDs of two clients, which are new for each input. Each is four bytes and an XDR opaque:
//
//   manner     the client and its transport, the user, the minor version, and what comes first
//   count      of the operations in the opaque
//   two names  of the saved file and the current one, as indexes
//   opaque     the operations
//
// No id can be guessed, so in the opaque three words stand for the client's id, its session's, and
// its latest stateid. The limits of nfs_calls.cpp hold, but that ALLOCATE and COPY can write more.
#include <nfs4.h>
#include <sys/resource.h>

#include <csignal>

#include "tests/fuzz/nfs_server.h"
#include "tests/fuzz/scratch_export.h"
#include "tests/fuzz/targets.h"

namespace rdmarpc::fuzz {
namespace {

constexpr int kMaxCompounds = 12;
constexpr std::array<std::string_view, 6> kNames{"", "file", "directory", "link", "home", "a"};

enum Manner : std::uint8_t {
  kOfSecondClient = 1,
  kOfOtherUser = 2,
  kOfMinorVersion1 = 4,
  kWithoutSequence = 8,
  kCaches = 16,
  kWithChunk = 32,
  kStartsAtPseudoRoot = 64,
  kRepeats = 128,
};

/// While it lives, no file can grow large.
class SmallFiles {
 public:
  SmallFiles() : handler_(std::signal(SIGXFSZ, SIG_IGN)) {
    getrlimit(RLIMIT_FSIZE, &before_);
    const rlimit small{1 << 20, before_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &small);
  }
  SmallFiles(const SmallFiles&) = delete;
  SmallFiles& operator=(const SmallFiles&) = delete;
  ~SmallFiles() {
    setrlimit(RLIMIT_FSIZE, &before_);
    std::ignore = std::signal(SIGXFSZ, handler_);
  }

 private:
  void (*handler_)(int);
  rlimit before_{};
};

using Kept = std::vector<std::byte>;

Kept keep(Bytes bytes) { return {bytes.begin(), bytes.end()}; }

/// One client, with its session.
class CompoundClient {
 public:
  CompoundClient(Client& connection, std::string top, std::string_view owner)
      : connection_(connection), top_(std::move(top)) {
    Call exchange = prepare(0, 1);
    exchange.args().words(OP_EXCHANGE_ID, 0, 1);
    exchange.args().string(owner);
    exchange.args().words(0, SP4_NONE, 0);
    const Kept exchanged = finish(std::move(exchange));
    client_id_ = keep(Bytes(exchanged).subspan(20, 8));
    Call create = prepare(0, 1);
    create.args().u32(OP_CREATE_SESSION);
    create.args().fixed(Bytes(exchanged).subspan(20, 12));
    create.args().words(0, 0, 20'000, 20'000, 2048, 64, 2, 0, 0, 4096, 4096, 0, 2, 1, 0, 0, 0);
    session_id_ = keep(Bytes(finish(std::move(create))).subspan(20, 16));
    Call complete = prepare(0, 2);
    add_sequence(0, complete.args());
    complete.args().words(OP_RECLAIM_COMPLETE, 0);
    ensure(XdrReader(finish(std::move(complete))).u32() == NFS4_OK);
  }

  void send(std::uint32_t head, Bytes operations) {
    const unsigned manner = head >> 24;
    std::array<std::byte, 1024> memory{};
    XdrWriter start(memory);
    const std::uint32_t added = (manner & kWithoutSequence) != 0 ? 0 : add_start(head, start);
    Kept first;
    for (int round = 0; round < ((manner & kRepeats) != 0 ? 2 : 1); ++round) {
      Call call = prepare(manner, added + (head >> 16 & 0xff));
      call.args().fixed(start.written());
      add_operations(operations, call.args());
      if ((manner & kWithChunk) != 0) call.expect_bulk(sink_);
      const Kept reply = finish(std::move(call));
      if (round == 0) first = reply;
      // An operation can have ended the session.
      const bool is_kept = added > 0 && (manner & kCaches) != 0 && has_session(reply);
      ensure(!is_kept || reply == first);
    }
    if (added > 0 && !has_session(first)) --sequence_;
    keep_stateid(first, added);
  }

 private:
  static bool has_session(Bytes reply) { return XdrReader(reply).words<5>()[4] == NFS4_OK; }

  Call prepare(unsigned manner, std::uint32_t count) {
    const std::uint32_t user = (manner & kOfOtherUser) != 0 ? 61002 : 61001;
    Call call =
        connection_.prepare({NFS4_PROGRAM, NFS_V4, NFSPROC4_COMPOUND}, {.uid = user, .gid = user});
    call.args().words(0, (manner & kOfMinorVersion1) != 0 ? 1 : 2, count);
    call.max_results(20'000);
    return call;
  }

  /// Whatever the operations are, the call gets a reply.
  Kept finish(Call call) {
    const Result<Reply> reply = connection_.call(std::move(call));
    if (!reply) std::cerr << "a call failed: " << in_quotes(reply.error().message) << '\n';
    ensure(reply && reply->results().u32() != NFS4ERR_SERVERFAULT);
    return keep(reply->results().rest());
  }

  void add_sequence(unsigned manner, XdrWriter& out) {
    out.u32(OP_SEQUENCE);
    out.fixed(session_id_);
    out.words(++sequence_, 0, 0, (manner & kCaches) != 0);
  }

  /// Returns the number of operations.
  std::uint32_t add_start(std::uint32_t head, XdrWriter& out) {
    add_sequence(head >> 24, out);
    out.u32(OP_PUTROOTFH);
    std::uint32_t count = 2;
    if ((head >> 24 & kStartsAtPseudoRoot) != 0) return count;
    for (const bool is_saved : {true, false}) {
      const std::string_view name =
          kNames.at((is_saved ? head >> 8 & 0xff : head & 0xff) % kNames.size());
      for (const auto& part : (top_ / name).relative_path()) {
        if (part.empty()) continue;
        out.u32(OP_LOOKUP);
        out.string(part.native());
        ++count;
      }
      if (is_saved) out.words(OP_SAVEFH, OP_PUTROOTFH);
    }
    return count + 2;
  }

  void add_operations(Bytes operations, XdrWriter& out) const {
    for (XdrReader in(operations); in.rest().size() >= 4;) {
      const std::uint32_t word = in.u32();
      const std::array stand_ins{&client_id_, &session_id_, &stateid_};
      const std::uint32_t index = word - kFirstStandIn;
      index < stand_ins.size() ? out.fixed(*stand_ins.at(index)) : out.u32(word);
    }
  }

  /// From the first of the input's operations. Those before it have no results but SEQUENCE's.
  void keep_stateid(Bytes reply, std::uint32_t added) {
    XdrReader in(reply);
    in.fixed(12 + 36 + std::size_t{8} * added);
    const auto [number, status] = in.words<2>();
    const Bytes id = in.fixed(16);
    const bool gives_one =
        number == OP_OPEN || number == OP_OPEN_DOWNGRADE || number == OP_LOCK || number == OP_LOCKU;
    if (in.ok() && gives_one && status == NFS4_OK) stateid_ = keep(id);
  }

  Client& connection_;
  std::filesystem::path top_;
  Kept client_id_;
  Kept session_id_;
  Kept stateid_ = Kept(16);
  std::uint32_t sequence_ = 0;
  Kept sink_ = Kept(4999);
};

/// It lasts for all inputs.
class CompoundServer {
 public:
  void run(Bytes input) {
    XdrReader in(input);
    const bool read_only = (in.u32() >> 24 & 6) == 6;
    start(read_only);
    const auto forbidden = [&] {
      test::Snapshot all = files_.forbidden();
      std::erase_if(all, [](const auto& each) {
        return each.first.find("/nfs4-clients") != std::string::npos;
      });
      return all;
    };
    const std::array before{forbidden(), test::snapshot_of(files_.top() / "file")};
    NfsServer& server = server_.value();
    std::array clients{CompoundClient(server.clients.at(0), files_.top(), "first"),
                       CompoundClient(server.clients.at(1), files_.top(), "second")};
    const SmallFiles small;
    for (int count = 0; count < kMaxCompounds && in.rest().size() >= 8; ++count) {
      const auto [head, claimed] = in.words<2>();
      clients.at(head >> 24 & kOfSecondClient)
          .send(head, in.fixed(std::min<std::size_t>(claimed, in.rest().size() / 4 * 4)));
    }
    const nfs::Service& service = server.service.service();
    for (const nfs::ClientStatus& client : service.state().clients)
      ensure(service.expire(client.id));
    ensure(forbidden() == before[0]);
    ensure(!read_only || test::snapshot_of(files_.top() / "file") == before[1]);
  }

 private:
  void start(bool read_only) {
    files_.reset();
    config_.state_dir = files_.state();
    config_.exports = {{.path = files_.top(), .read_only = read_only}};
    if (!server_ || server_->warnings > 20 - kMaxCompounds) {
      server_.reset();
      server_.emplace(config_);
    }
    server_->service.prepare({})();
    server_->service.prepare(config_)();
  }

  ScratchExport files_;
  config::Config config_;
  std::optional<NfsServer> server_;
};

}  // namespace

void compound(Bytes input) {
  static CompoundServer server;
  server.run(input);
}

}  // namespace rdmarpc::fuzz
