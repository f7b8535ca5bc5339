#pragma once

#include <filesystem>
#include <set>

#include "tests/nfs/snapshot.h"

namespace rdmarpc::fuzz {

/// A directory to export, in a private temporary one. It holds the state directory and links that
/// lead out, and beside it are files that no call may reach.
class ScratchExport {
 public:
  ScratchExport();
  ScratchExport(const ScratchExport&) = delete;
  ScratchExport& operator=(const ScratchExport&) = delete;
  ~ScratchExport();

  [[nodiscard]] std::filesystem::path top() const { return base_ / "export"; }
  [[nodiscard]] std::filesystem::path state() const { return top() / "home/state"; }

  /// Throws away what calls have made, and lays out "directory", "file", "link" and others anew.
  void reset() const;
  /// All that no call may change.
  [[nodiscard]] test::Snapshot forbidden() const;
  /// Of all that no call may show.
  [[nodiscard]] std::set<std::uint64_t> forbidden_inodes() const;

 private:
  std::filesystem::path base_;
};

}  // namespace rdmarpc::fuzz
