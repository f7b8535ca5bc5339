#pragma once

#include <fcntl.h>

#include <rdmarpc/nfs_file_system.h>

namespace rdmarpc::nfs::posix {

/// Room for the kernel's struct, which ends in a flexible array. The functions that fill it set
/// errno if they fail.
template <std::size_t kRoom>
class KernelHandle {
 public:
  KernelHandle() { get()->handle_bytes = kRoom; }
  file_handle* get() { return reinterpret_cast<file_handle*>(storage_.data()); }
  std::byte* detail() { return &storage_[sizeof(file_handle)]; }
  /// All of it, with the room that is left.
  [[nodiscard]] std::string_view text() const {
    return {reinterpret_cast<const char*>(storage_.data()), storage_.size()};
  }

  bool fill(int descriptor, int flags = 0) {
    int mount_id = 0;
    return name_to_handle_at(descriptor, "", get(), &mount_id, AT_EMPTY_PATH | flags) == 0;
  }
  /// From Linux 6.5: one that tells files apart, though it may not open them.
  bool fill_to_compare(int descriptor) {
    constexpr int kAtHandleFid = 0x200;
    return fill(descriptor, kAtHandleFid);
  }
  bool fill_any(int descriptor) { return fill_to_compare(descriptor) || fill(descriptor); }

 private:
  alignas(file_handle) std::array<std::byte, sizeof(file_handle) + kRoom> storage_{};
};

using ShortHandle = KernelHandle<FileId::kMaxDetail>;
using LongHandle = KernelHandle<MAX_HANDLE_SZ>;

}  // namespace rdmarpc::nfs::posix
