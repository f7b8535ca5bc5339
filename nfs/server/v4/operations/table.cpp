#include "nfs/server/v4/operations/table.h"

namespace rdmarpc::nfs::v4 {

bool is_legal(std::uint32_t number, std::uint32_t minor_version) {
  const unsigned last = minor_version == 1 ? OP_RECLAIM_COMPLETE : OP_REMOVEXATTR;
  return number >= OP_ACCESS && number <= last;
}

const OperationKind* find_operation(std::uint32_t number) {
  static const auto kByNumber = [] {
    std::array<const OperationKind*, OP_REMOVEXATTR + 1> all{};
    for (const std::span<const OperationKind> group :
         {data_operations(), describing_operations(), listing_operations(), locking_operations(),
          naming_operations(), opening_operations(), session_operations(), walking_operations(),
          xattr_operations()}) {
      for (const OperationKind& kind : group) all.at(kind.number) = &kind;
    }
    return all;
  }();
  return number < kByNumber.size() ? kByNumber.at(number) : nullptr;
}

}  // namespace rdmarpc::nfs::v4
