#include "daemon/nfs_exports.h"

#include <nfs3.rdmarpc.h>

#include "nfs/server/mount/mount_service.h"
#include "nfs/server/v3/procedures.h"

namespace rdmarpc::nfsd {
namespace {

/// The count that follows a handle and so many words.
template <std::size_t kWords>
std::uint64_t count_after(XdrReader args) {
  args.opaque(NFS3_FHSIZE);
  args.fixed(4 * kWords);
  return std::min(args.u32(), kMaxTransfer);
}

}  // namespace

/// Holds the results of a change, which have no bulk data, without allocating.
class SmallResults final : public Encoder {
 public:
  SmallResults() { restart(storage_); }
  void bulk_pieces(std::span<const Bytes> /*pieces*/) override { require(false); }

 private:
  std::array<std::byte, 512> storage_{};
};

class NfsService final : public nfs_program_3_server {
 public:
  explicit NfsService(Shared& shared) : shared_(shared) {}

  void nfsproc3_getattr(const nfs_fh3& args, Responder<GETATTR3res> out) override {
    serve(get_attributes, args, out);
  }
  void nfsproc3_setattr(const SETATTR3args& args, Responder<change3res> out) override {
    serve(change_attributes, args, out);
  }
  void nfsproc3_lookup(const diropargs3& args, Responder<LOOKUP3res> out) override {
    serve(look_up, args, out);
  }
  void nfsproc3_access(const ACCESS3args& args, Responder<ACCESS3res> out) override {
    serve(check_access, args, out);
  }
  void nfsproc3_readlink(const nfs_fh3& args, Responder<READLINK3res> out) override {
    serve(read_link, args, out);
  }
  void nfsproc3_read(const READ3args& args, Responder<READ3res> out) override {
    serve(read_data, args, out);
  }
  void nfsproc3_write(const WRITE3args& args, Responder<WRITE3res> out) override {
    serve(write_data, args, out);
  }
  void nfsproc3_create(const CREATE3args& args, Responder<CREATE3res> out) override {
    serve(create_file, args, out);
  }
  void nfsproc3_mkdir(const MKDIR3args& args, Responder<CREATE3res> out) override {
    serve(create_directory, args, out);
  }
  void nfsproc3_symlink(const SYMLINK3args& args, Responder<CREATE3res> out) override {
    serve(create_symlink, args, out);
  }
  void nfsproc3_mknod(const MKNOD3args& args, Responder<CREATE3res> out) override {
    serve(create_special, args, out);
  }
  void nfsproc3_remove(const diropargs3& args, Responder<change3res> out) override {
    serve(remove_file, args, out);
  }
  void nfsproc3_rmdir(const diropargs3& args, Responder<change3res> out) override {
    serve(remove_directory, args, out);
  }
  void nfsproc3_rename(const RENAME3args& args, Responder<RENAME3res> out) override {
    serve(rename_entry, args, out);
  }
  void nfsproc3_link(const LINK3args& args, Responder<LINK3res> out) override {
    serve(link_file, args, out);
  }
  void nfsproc3_readdir(const READDIR3args& args, Responder<READDIR3res> out) override {
    serve(list_names, args, out);
  }
  void nfsproc3_readdirplus(const READDIRPLUS3args& args, Responder<READDIRPLUS3res> out) override {
    serve(list_files, args, out);
  }
  void nfsproc3_fsstat(const nfs_fh3& args, Responder<FSSTAT3res> out) override {
    serve(describe_space, args, out);
  }
  void nfsproc3_fsinfo(const nfs_fh3& args, Responder<FSINFO3res> out) override {
    serve(describe_limits, args, out);
  }
  void nfsproc3_pathconf(const nfs_fh3& args, Responder<PATHCONF3res> out) override {
    serve(describe_names, args, out);
  }
  void nfsproc3_commit(const COMMIT3args& args, Responder<COMMIT3res> out) override {
    serve(commit, args, out);
  }

  /// Saves a READ from the page cache its two thread switches.
  void try_read(Request& request) try {
    const READ3args* const args = rdmarpc_coders_nfs3::codec_READ3args.decode_args(request);
    Call call(shared_, request);
    READ3res results{};
    if (args == nullptr || !read_cached(call, *args, results)) return;
    Responder(std::move(request), rdmarpc_coders_nfs3::codec_READ3res).reply(results);
  } catch (const Failure&) {  // NOLINT(*-empty-catch): the worker meets it again, and answers.
  }

 private:
  template <typename Args, typename Results>
  void serve(void (*procedure)(Call&, const Args&, Results&), const Args& args,
             Responder<Results>& responder) {
    Results results{};
    const nfsstat3 status = shared_.files.run_with_room([&] {
      std::memset(&results, 0, sizeof results);  // Every arm of its union.
      Call call(shared_, responder.request());   // NOLINT(*-const-correctness): a false finding.
      procedure(call, args, results);
    });
    if (status != NFS3_OK) {
      std::memset(&results, 0, sizeof results);
      results.status = status;
      responder.request().count_as_error();
    }
    reply(responder, results);
  }

  template <typename Results>
  static void reply(Responder<Results>& responder, const Results& results) {
    responder.reply(results);
  }
  static void reply(Responder<CREATE3res>& responder, const CREATE3res& results) {
    reply_to_change(responder, results, rdmarpc_coders_nfs3::codec_CREATE3res);
  }
  static void reply(Responder<RENAME3res>& responder, const RENAME3res& results) {
    reply_to_change(responder, results, rdmarpc_coders_nfs3::codec_RENAME3res);
  }

  /// For the changes whose results outgrow the buffer that a reply starts with. If there is no
  /// memory for a larger one, the status goes alone, since all the rest is optional.
  template <typename Results>
  static void reply_to_change(Responder<Results>& responder, const Results& results,
                              const xdr::Codec<Results>& codec) {
    SmallResults whole;
    codec.encode(whole, results);
    Request& request = responder.request();
    if (outcome_of([&] { request.results().fixed(whole.written()); }) == NFS3_OK) {
      return std::move(request).reply();
    }
    Results bare{};
    std::memset(&bare, 0, sizeof bare);
    bare.status = results.status;
    responder.reply(bare);
  }

  Shared& shared_;
};

struct Service::Parts {
  Parts(const config::Config& config, const Log& log) : shared(config, log) {}

  Shared shared;
  NfsService nfs{shared};
  std::shared_ptr<void> mount;
};

Service::Service(Server& server, const config::Config& config)
    : parts_(std::make_unique<Parts>(config, server.logger())) {
  umask(0);
  parts_->mount = add_mount_service(server, parts_->shared, server.logger());
  NfsService& nfs = parts_->nfs;
  nfs.add_to(server, [](std::uint32_t number) {
    return number == NFSPROC3_NULL ? RunOn::kLoop : RunOn::kWorker;
  });
  const auto configure = [&](std::uint32_t number, ProcedureOptions options) {
    server.configure({NFS_PROGRAM, NFS_V3, number}, std::move(options));
  };
  configure(NFSPROC3_READ, {.shortcut = [&nfs](Request& request) { nfs.try_read(request); },
                            .reply_bytes = count_after<2>});
  configure(NFSPROC3_READDIR, {.reply_bytes = count_after<4>});
  configure(NFSPROC3_READDIRPLUS, {.reply_bytes = count_after<5>});
  for (const std::uint32_t number : std::initializer_list<std::uint32_t>{
           NFSPROC3_SETATTR, NFSPROC3_WRITE, NFSPROC3_CREATE, NFSPROC3_MKDIR, NFSPROC3_SYMLINK,
           NFSPROC3_MKNOD, NFSPROC3_REMOVE, NFSPROC3_RMDIR, NFSPROC3_RENAME, NFSPROC3_LINK}) {
    configure(number, {.cache_replies = true});
  }
}

Service::~Service() = default;

std::function<void()> Service::prepare(const config::Config& config) {
  CurrentExports& exports = parts_->shared.exports;
  return [&exports, next = exports.prepare(config)] { exports.set(next); };
}

}  // namespace rdmarpc::nfsd
