#pragma once

#include <rdmarpc/typed.h>

#include "nfs/server/both_versions.h"
#include "nfs/server/request_operation.h"
#include "nfs/server/v3/values.h"

namespace rdmarpc::nfs::v3 {

using server::kMaxTransfer;

enum class Intent : std::uint8_t { kRead, kChange };

/// Every procedure's arguments start with a handle. This is the export that it claims to be of.
const server::ServedExport* export_for(const server::Exports& exports, XdrReader args);

/// What a call is for, before anything in it has been checked.
struct Errand {
  std::shared_ptr<const server::Exports> exports;
  const server::ServedExport* share = nullptr;  ///< Null if its handle is of none.
  Method method = Method::kGetAttributes;
  XdrReader args;
};

/// What a procedure works with: the export that its call is for, and the Operation for that
/// export's file system.
class Context : public server::RequestOperation {
 public:
  Context(Request& request, std::shared_ptr<const server::CurrentExports> service, Errand errand)
      : RequestOperation(request, std::move(errand.exports)),
        service_(std::move(service)),
        share_(errand.share),
        method_(errand.method),
        args_(errand.args) {}

  /// Checks a handle and its export's rules, or throws Refusal. All handles of one call must be of
  /// one export.
  FileId open(const nfs_fh3& handle, Intent intent = Intent::kRead);
  /// The same for a directory's handle and a name in it.
  Name open(const diropargs3& place, Intent intent = Intent::kRead);

  // These are for after open(). None of them can fail, so they may follow a change.
  [[nodiscard]] FileSystem& files() const { return *share_->files; }
  [[nodiscard]] server::SignedHandle handle_of(const FileId& file) const {
    return share_->handles.encode(file);
  }
  /// The root of the export at this path below ours, if there is one that admits the caller. It
  /// throws Refusal if that cannot be told now.
  [[nodiscard]] std::optional<server::SignedHandle> root_at(const std::string& mount_point) const;
  /// The export's id stands for the file system, since a device number can change at a reboot.
  [[nodiscard]] fattr3 attributes(const Metadata& file) const {
    return to_fattr3(file, share_->id());
  }
  [[nodiscard]] post_op_attr post_op(const Metadata& file) const {
    return {TRUE, {attributes(file)}};
  }
  [[nodiscard]] post_op_attr post_op(const std::optional<Metadata>& file) const {
    return file ? post_op(*file) : post_op_attr{};
  }
  [[nodiscard]] wcc_data wcc(const BeforeAndAfter& file) const;
  [[nodiscard]] verifier3 write_verifier(std::uint64_t losses) const {
    return service_->write_verifier(losses);
  }

 protected:
  ~Context() = default;

  /// Who asks for what, and where. It may be used beside the other functions, on another thread.
  [[nodiscard]] std::string summary() const;
  /// For the export's statistics. It never throws.
  void count(const Traffic& traffic, nfsstat3 error) const;

 private:
  std::shared_ptr<const server::CurrentExports> service_;
  const server::ServedExport* share_;
  Method method_;
  XdrReader args_;  ///< From their start.
};

inline nfs_fh3 as_fh3(const server::SignedHandle& handle) {
  return AsOpaque{{handle.data(), handle.size()}};
}

}  // namespace rdmarpc::nfs::v3
