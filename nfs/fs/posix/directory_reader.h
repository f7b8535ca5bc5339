#pragma once

#include <dirent.h>

#include <memory>

#include "nfs/fs/posix/node.h"

namespace rdmarpc::nfs::posix {

/// Reads a directory's entries, as the thread's user. Throws Failure.
class DirectoryReader {
 public:
  /// `cookie` is 0, or the d_off of the last entry that is not wanted.
  explicit DirectoryReader(const Node& directory, std::uint64_t cookie = 0)
      : stream_(opendir(directory.proc_path().c_str())) {
    if (!stream_) fail_with_errno();
    // Not seekdir(), which would hide a failure and start again from the top.
    require(cookie == 0 || lseek(dirfd(stream_.get()), static_cast<off_t>(cookie), SEEK_SET) >= 0,
            ESPIPE);
  }

  /// Null at the end. Valid until the next call.
  const dirent* next() {
    errno = 0;
    const dirent* const entry = readdir(stream_.get());  // NOLINT(*-mt-unsafe): it is our stream.
    if (entry == nullptr && errno != 0) fail_with_errno();
    return entry;
  }

 private:
  struct Close {
    void operator()(DIR* stream) const { closedir(stream); }
  };
  std::unique_ptr<DIR, Close> stream_;
};

inline bool is_dots(std::string_view name) { return name == "." || name == ".."; }

}  // namespace rdmarpc::nfs::posix
