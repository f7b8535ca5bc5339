// The operations that are served, but for SEQUENCE. Each takes its arguments, writes its "resok" to
// Context::out(), and returns NFS4_OK. It fails by throwing Refusal, or by returning a status,
// after whatever goes with that.
#pragma once

#include "nfs/server/v4/context.h"

namespace rdmarpc::nfs::v4 {

enum class Effect : std::uint8_t {
  kNone,
  kChanges,     ///< It must not run unless its results will fit.
  kOnSessions,  ///< It may stand alone, without a SEQUENCE.
};

struct OperationKind {
  nfs_opnum4 number;
  std::string_view name;
  nfsstat4 (*serve)(Context&, const nfs_argop4&);
  Effect effect = Effect::kNone;
};

using Arms = decltype(nfs_argop4::nfs_argop4_u);

/// These two adapt a function to OperationKind::serve.
template <auto kServe, auto kArm>
nfsstat4 with(Context& context, const nfs_argop4& operation) {
  return kServe(context, operation.nfs_argop4_u.*kArm);
}
template <auto kServe>
nfsstat4 bare(Context& context, const nfs_argop4& /*operation*/) {
  return kServe(context);
}

/// Whether the minor version defines it.
bool is_legal(std::uint32_t number, std::uint32_t minor_version);
/// Null if it is not served.
const OperationKind* find_operation(std::uint32_t number);

// One for each file of this folder.
std::span<const OperationKind> data_operations();
std::span<const OperationKind> describing_operations();
std::span<const OperationKind> listing_operations();
std::span<const OperationKind> locking_operations();
std::span<const OperationKind> naming_operations();
std::span<const OperationKind> opening_operations();
std::span<const OperationKind> session_operations();
std::span<const OperationKind> walking_operations();
std::span<const OperationKind> xattr_operations();

}  // namespace rdmarpc::nfs::v4
