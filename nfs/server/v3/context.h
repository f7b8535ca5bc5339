#pragma once

#include <rdmarpc/typed.h>

#include "nfs/server/request_operation.h"
#include "nfs/server/v3/values.h"

namespace rdmarpc::nfs::v3 {

inline constexpr std::uint32_t kMaxTransfer = 1 << 20;

enum class Intent : std::uint8_t { kRead, kChange };

/// What a procedure works with: the export that its call is for, and the Operation for that
/// export's file system.
class Context : public server::RequestOperation {
 public:
  Context(Request& request, std::shared_ptr<const server::CurrentExports> service,
          std::shared_ptr<const server::Exports> exports)
      : RequestOperation(request, std::move(exports)), service_(std::move(service)) {}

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

 private:
  std::shared_ptr<const server::CurrentExports> service_;
  const server::ServedExport* share_ = nullptr;
};

inline nfs_fh3 as_fh3(const server::SignedHandle& handle) {
  return AsOpaque{{handle.data(), handle.size()}};
}

}  // namespace rdmarpc::nfs::v3
