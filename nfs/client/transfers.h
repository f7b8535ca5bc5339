// Moving a file's data, in as many calls as it takes.
#pragma once

#include "nfs/client/calls.h"

namespace rdmarpc::nfs::detail {

struct Filled {
  std::size_t size = 0;
  bool eof = false;  ///< It may be false though the file ends exactly where the memory does.
};

Step<Filled> read(Job& job, const Handle& file, std::uint64_t offset,
                  std::span<const MutableBytes> memory);

/// Adds what the server has not committed to the job's `written`. `is_last` says that a commit
/// follows at once.
Step<> write(Job& job, const Handle& file, std::uint64_t offset, std::span<const Bytes> data,
             bool is_last);
/// Empties the job's `written`, writing again what a server has lost.
Step<> commit(Job& job, const Handle& file);

}  // namespace rdmarpc::nfs::detail
