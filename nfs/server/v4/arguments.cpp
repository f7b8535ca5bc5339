#include "nfs/server/v4/arguments.h"

#include <linux/limits.h>

#include "nfs/server/both_versions.h"

namespace rdmarpc::nfs::v4 {

// NOLINTNEXTLINE(*-member-init): the reader zeroes what it takes of the memory.
Arguments::Arguments(XdrReader in) : bytes_(in.rest().size()) {
  xdr::Reader reader(in, *this);
  coders::code_COMPOUND4args(reader, head_);
  has_head_ = in.ok();
  while (has_head_ && operations_.size() < std::min(head_.count, kMostOperations)) {
    nfs_argop4 operation{};
    coders::code_nfs_argop4(reader, operation);
    if (!in.ok()) {
      if (operation.argop != 0) undecoded_number_ = operation.argop;
      return;
    }
    operations_.push_back(operation);
  }
}

const SEQUENCE4args* Arguments::sequence() const {
  const bool is_first = !operations_.empty() && operations_.front().argop == OP_SEQUENCE;
  return is_first ? &operations_.front().nfs_argop4_u.sequence : nullptr;
}

Bytes Arguments::first_handle() const {
  const auto found = std::ranges::find(operations_, unsigned{OP_PUTFH}, &nfs_argop4::argop);
  return found != operations_.end() ? bytes_of(found->nfs_argop4_u.object) : Bytes();
}

bool Arguments::copies_from_another_server() const {
  return std::ranges::any_of(operations_, [](const nfs_argop4& operation) {
    return operation.argop == OP_COPY && operation.nfs_argop4_u.copy.source_servers != 0;
  });
}

std::uint64_t Arguments::result_bytes() const {
  std::uint64_t bytes = 0;
  for (const nfs_argop4& operation : operations_) {
    if (operation.argop == OP_READ) bytes += operation.nfs_argop4_u.read.count;
    if (operation.argop == OP_READDIR) bytes += operation.nfs_argop4_u.readdir.maxcount;
    if (operation.argop == OP_GETXATTR || operation.argop == OP_LISTXATTRS) bytes += XATTR_SIZE_MAX;
  }
  return std::min<std::uint64_t>(bytes, server::kMaxTransfer);
}

}  // namespace rdmarpc::nfs::v4
