// MOUNT and NFS on a real directory, with the log on. An input is a byte of settings, three unused
// ones, and up to 12 calls. Each call is four bytes and two XDR opaques:
//
//   procedure   0 to 21 are NFS's, 22 to 27 are MOUNT's, and 28 makes the server forget all names
//   manner      the caller, the transport, and the room for results
//   two handles as indexes among those that the server has given out, since none can be guessed
//   two opaques the arguments that follow each of the handles; only RENAME and LINK have a second
//
// No caller acts as root, so that even a faulty server can do little harm. What an input writes is
// no more than its own size, and is removed before the next.
#include <nfs3.rdmarpc.h>

#include "tests/fuzz/nfs_server.h"
#include "tests/fuzz/scratch_export.h"
#include "tests/fuzz/targets.h"
#include "tests/nfs/capabilities.h"

namespace rdmarpc::fuzz {
namespace {

constexpr int kMaxCalls = 12;
constexpr std::uint32_t kMountProgram = 100005;
constexpr std::uint32_t kFirstOfMount = 22;
constexpr std::uint32_t kMnt = kFirstOfMount + 1;
constexpr std::uint32_t kUmnt = kFirstOfMount + 3;
constexpr std::uint32_t kForgetNames = 28;
constexpr std::uint32_t kGetAcl = 29;
constexpr std::uint32_t kSetAcl = 30;
/// As the index of a handle: the arguments have to bring their own.
constexpr std::uint32_t kNoHandle = 255;

struct Step {
  std::uint32_t procedure = 0;
  std::uint32_t manner = 0;
  std::array<std::uint32_t, 2> handles{};
  std::array<Bytes, 2> args{};
};

Procedure procedure_for(std::uint32_t index) {
  if (index < kFirstOfMount) return {NFS_PROGRAM, NFS_V3, index};
  if (index < kGetAcl) return {kMountProgram, 3, index - kFirstOfMount};
  return {NFS_ACL_PROGRAM, NFS_ACL_V3, index - kGetAcl + ACLPROC3_GETACL};
}

bool changes_files(std::uint32_t procedure) {
  return procedure == NFSPROC3_SETATTR || procedure == kSetAcl ||
         (procedure >= NFSPROC3_WRITE && procedure <= NFSPROC3_LINK);
}

/// It lasts for all inputs.
class NfsSession {
 public:
  void run(Bytes input) {
    XdrReader in(input);
    start(in.u32() >> 24);
    const test::Snapshot forbidden = files_.forbidden();
    for (int count = 0; count < kMaxCalls && in.rest().size() >= 4; ++count) {
      const std::uint32_t head = in.u32();
      Step step{(head >> 24) % (kSetAcl + 1), head >> 16 & 0xff, {head >> 8 & 0xff, head & 0xff}};
      // A length that is too great takes the rest, so that few inputs go to waste.
      for (Bytes& args : step.args) {
        if (in.rest().size() < 4) break;
        const std::size_t claimed = in.u32();
        args = in.fixed(std::min(claimed, in.rest().size() / 4 * 4));
      }
      step.procedure == kForgetNames ? open_export() : take(step);
    }
    ensure(files_.forbidden() == forbidden);
  }

 private:
  void start(unsigned settings) {
    files_.reset();
    finding_ = (settings & 1) != 0 ? test::Finding::kSearches : test::Finding::kOpensHandles;
    config_.state_dir = files_.state();
    config_.exports = {
        {.path = files_.top(),
         .read_only = (settings & 6) == 6,
         .squash = (settings & 8) != 0 ? config::Squash::kAll : config::Squash::kRoot,
         .anonymous_uid = 61000,
         .anonymous_gid = 61000}};
    // A server logs only 20 warnings in 10 seconds, and every one is to be seen.
    if (!server_ || server_->warnings > 20 - kMaxCalls) {
      server_.reset();
      server_.emplace(config_);
      forbidden_inodes_ = files_.forbidden_inodes();
    }
    open_export();
    handles_.clear();
    send({.procedure = kMnt});
    for (const std::string_view name : {"directory", "file", "link", "home"}) {
      std::array<std::byte, 16> memory{};
      XdrWriter args(memory);
      args.string(name);
      send({.procedure = NFSPROC3_LOOKUP, .args = {args.written()}});
    }
    ensure(handles_.size() == 5);
  }

  /// As after a restart. An ordinary user cannot open an export that calls have made unreadable.
  void open_export() {
    if (access(files_.top().c_str(), R_OK | X_OK) != 0) return;
    server_->service.prepare({})();
    test::open_for(finding_, [&] { server_->service.prepare(config_)(); });
  }

  void take(const Step& step) {
    const test::Snapshot before = test::snapshot_of(files_.top());
    const bool succeeded = send(step);
    const bool may_change =
        succeeded && changes_files(step.procedure) && !config_.exports[0].read_only;
    ensure(may_change || test::snapshot_of(files_.top()) == before);
  }

  void add_args(const Step& step, Encoder& out) const {
    if (step.procedure == kMnt || step.procedure == kUmnt) {
      std::string path = step.handles[0] == kNoHandle ? "" : files_.top().native();
      path.append(reinterpret_cast<const char*>(step.args[0].data()), step.args[0].size());
      return out.string(path);
    }
    const bool has_two = step.procedure == NFSPROC3_RENAME || step.procedure == NFSPROC3_LINK;
    for (std::size_t i = 0; i < (has_two ? 2 : 1); ++i) {
      const std::uint32_t index = step.handles.at(i);
      if (index != kNoHandle) out.opaque(handles_[index % handles_.size()]);
      out.fixed(step.args.at(i));
    }
  }

  /// Returns whether the status was 0.
  bool send(const Step& step) {
    const Procedure procedure = procedure_for(step.procedure);
    constexpr std::array<std::uint32_t, 4> kUsers{61001, 61002, 0, UINT32_MAX};
    const std::uint32_t user = kUsers.at(step.manner % 4);
    Client& client = server_->clients.at(step.manner / 4 % 2);
    Call call = (step.manner & 8) != 0
                    ? client.prepare(procedure)
                    : client.prepare(procedure, {.uid = user, .gid = user, .gids = {61003}});
    add_args(step, call.args());
    if ((step.manner & 16) != 0) call.max_results(20'000);
    const bool has_data = step.procedure == NFSPROC3_READ || step.procedure == NFSPROC3_READLINK;
    if (has_data && (step.manner & 32) != 0) call.expect_bulk(sink_);
    Result<Reply> reply = client.call(std::move(call));
    if (!reply) {
      const std::optional<Rejection>& rejection = reply.error().rejection;
      if (rejection && rejection->status == Status::kGarbageArgs) return false;
      std::cerr << "a call failed: " << in_quotes(reply.error().message) << '\n';
      ensure(false);
    }
    if (reply->results().u32() != NFS3_OK) return false;
    inspect(step.procedure, *reply);
    return true;
  }

  /// Keeps the handles in a reply, and checks that it shows no forbidden file.
  void inspect(std::uint32_t procedure, Reply& reply) {
    const auto check_entries = [&](const auto* results, auto entries_of) {
      ensure(results != nullptr);
      for (auto* entry = entries_of(*results); entry != nullptr; entry = entry->nextentry) {
        ensure(!forbidden_inodes_.contains(entry->fileid));
      }
    };
    if (procedure == NFSPROC3_READDIR) {
      check_entries(rdmarpc_coders_nfs3::codec_READDIR3res.decode_results(reply),
                    [](const READDIR3res& all) { return all.READDIR3res_u.ok.entries; });
    } else if (procedure == NFSPROC3_READDIRPLUS) {
      check_entries(rdmarpc_coders_nfs3::codec_READDIRPLUS3res.decode_results(reply),
                    [](const READDIRPLUS3res& all) { return all.READDIRPLUS3res_u.ok.entries; });
    }
    const bool creates = procedure >= NFSPROC3_CREATE && procedure <= NFSPROC3_MKNOD;
    if (!creates && procedure != NFSPROC3_LOOKUP && procedure != kMnt) return;
    Decoder results = reply.results();
    results.u32();
    ensure(!creates || results.boolean());
    const Bytes handle = results.opaque(NFS3_FHSIZE);
    ensure(results.ok() && handle.size() >= 16);
    ensure(!forbidden_inodes_.contains(XdrReader(handle.subspan(8)).u64()));
    handles_.emplace_back(handle.begin(), handle.end());
  }

  ScratchExport files_;
  config::Config config_;
  test::Finding finding_ = test::Finding::kOpensHandles;
  std::vector<std::byte> sink_ = std::vector<std::byte>(4999);
  std::optional<NfsServer> server_;
  std::set<std::uint64_t> forbidden_inodes_;
  std::vector<std::vector<std::byte>> handles_;
};

}  // namespace

void nfs_calls(Bytes input) {
  static NfsSession session;
  session.run(input);
}

}  // namespace rdmarpc::fuzz
