// NFS version 3 (RFC 1813, 3.3), on any FileSystem.
#pragma once

#include "nfs/server/v3/job.h"

namespace rdmarpc::nfs::v3 {

namespace coders = rdmarpc_coders_nfs3;

/// Adds the procedures of NFS, or of NFS_ACL, to a server.
class Program {
 public:
  /// Adds NULL.
  Program(Server& server, std::uint32_t number,
          std::shared_ptr<const server::CurrentExports> service,
          std::shared_ptr<server::Shares> shares);

  /// job.h says what a Procedure is. It runs on a worker, after a try on the loop if the file
  /// system asks for that.
  template <typename Procedure, typename Args, typename Results>
  void add(std::uint32_t number, const xdr::Codec<Args>& args, const xdr::Codec<Results>& results,
           ProcedureOptions options = {}) {
    const auto serve = [service = service_, shares = shares_, &args, &results](Request& request,
                                                                               bool may_wait) {
      Errand errand{
          .exports = service->get(), .method = Procedure::kMethod, .args = request.args()};
      const server::ServedExport* const share = errand.share =
          export_for(*errand.exports, errand.args);
      if (!may_wait && !tries_on_loop(share, Procedure::kMethod)) return;
      const std::size_t call_bytes = errand.args.rest().size();
      const Args* const decoded = args.decode_args(request);
      if (decoded == nullptr) return std::move(request).reject(Status::kGarbageArgs);
      const server::Address client(request.peer_address());
      auto job = std::make_shared<Job<Procedure, Args, Results>>(request, *decoded, results,
                                                                 service, std::move(errand));
      if (!may_wait) {
        request = job->try_on_loop();
      } else if (share == nullptr) {
        job->run();
      } else {
        shares->run(std::move(job), {share, false}, client, call_bytes + reply_bytes_of(*decoded));
      }
    };
    const rdmarpc::Procedure name{number_, NFS_V3, number};
    server_.add(name, [serve](Request request) { serve(request, true); }, RunOn::kWorker);
    options.shortcut = [serve](Request& request) { serve(request, false); };
    options.cache_replies = is_unsafe_to_repeat(Procedure::kMethod);
    server_.configure(name, std::move(options));
  }

  /// For WRITE's ProcedureOptions::turn_away. A client sends a refused call again and again, and
  /// its data would fill the link each time.
  [[nodiscard]] decltype(ProcedureOptions::turn_away) early_refusal_of_writes() const;

 private:
  static bool tries_on_loop(const server::ServedExport* share, Method method) {
    return share != nullptr && share->files && share->files->tries_without_waiting(method);
  }
  static std::uint32_t reply_bytes_of(const READ3args& args) {
    return std::min(args.count, kMaxTransfer);
  }
  static std::uint32_t reply_bytes_of(const READDIR3args& args) {
    return std::min(args.count, kMaxTransfer);
  }
  static std::uint32_t reply_bytes_of(const READDIRPLUS3args& args) {
    return std::min(args.maxcount, kMaxTransfer);
  }
  static std::uint32_t reply_bytes_of(const auto& /*args*/) { return 0; }
  static bool is_unsafe_to_repeat(Method method);

  Server& server_;
  std::uint32_t number_;
  std::shared_ptr<const server::CurrentExports> service_;
  std::shared_ptr<server::Shares> shares_;
};

/// For ProcedureOptions::reply_bytes: the count that follows a handle and so many words.
template <std::size_t kWords>
std::uint64_t count_after(XdrReader args) {
  args.opaque(NFS3_FHSIZE);
  args.fixed(4 * kWords);
  return std::min(args.u32(), kMaxTransfer);
}

void add_attribute_procedures(Program& program);
void add_data_procedures(Program& program);
void add_name_procedures(Program& program);
void add_listing_procedures(Program& program);
void add_acl_procedures(Program& program);

}  // namespace rdmarpc::nfs::v3
