// What cp's two directions share. A copy first surveys its source: that gives the progress bar its
// total, and ends a copy of a tree into itself.
#pragma once

#include <filesystem>

#include "cli/cp.h"
#include "cli/files/progress_bar.h"
#include "cli/files/setbacks.h"

namespace rdmarpc::cli {

/// A file of the source. A local one has no handle.
struct Item {
  std::filesystem::path path{};
  nfs::File file{};
  std::vector<Item> children{};

  [[nodiscard]] bool is(nfs::FileType type) const { return file.attributes.type == type; }
  [[nodiscard]] bool is_sparse() const { return file.attributes.used < file.attributes.size; }
};

class Copy {
 public:
  /// Refuses a directory, unless the copy is recursive.
  Copy(const Item& top, bool recursive);
  Copy(const Copy&) = delete;
  Copy& operator=(const Copy&) = delete;
  ~Copy() = default;

  /// The name that the source takes inside a directory. "." stands for that directory itself.
  [[nodiscard]] const std::string& name() const { return name_; }
  /// For a new copy of `item`.
  [[nodiscard]] std::uint32_t mode_for(const Item& item) const;

  void start(const Item& top);
  void count(std::uint64_t bytes);
  /// A failure that concerns one file is printed, and the copy goes on.
  void for_one_file(const std::function<void()>& action) { setbacks_.attempt(action); }
  /// Throws if any file has failed.
  void finish();

 private:
  std::string name_;
  std::uint32_t umask_;
  std::optional<ProgressBar> progress_;
  std::uint64_t done_bytes_ = 0;
  Setbacks setbacks_;
};

/// A new directory is open to its owner while it is filled. This gives its mode after that, and
/// keeps what its parent's default ACL has made of the other bits.
std::uint32_t with_owner_bits(std::uint32_t made, std::uint32_t wanted);

[[noreturn]] void refuse_special(const Item& item);

void download(const nfs::Mount& mount, const std::string& from, const std::string& to,
              bool recursive);
void upload(const nfs::Mount& mount, const std::string& from, const std::string& to,
            bool recursive);

}  // namespace rdmarpc::cli
