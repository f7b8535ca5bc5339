// Where versions 3 and 4 agree.
#pragma once

#include <rdmarpc/nfs_file_system.h>

namespace rdmarpc::nfs::server {

inline constexpr std::uint32_t kMaxTransfer = 1 << 20;

/// The bits of ACCESS.
enum AccessBit : std::uint8_t {
  kMayRead = 0x01,
  kMayLookUp = 0x02,
  kMayModify = 0x04,
  kMayExtend = 0x08,
  kMayDelete = 0x10,
  kMayExecute = 0x20,
};

/// What to ask FileSystem::check_access() for.
inline int rights_for(unsigned asked) {
  const auto for_any = [&](unsigned bits, int right) { return (asked & bits) != 0 ? right : 0; };
  return for_any(kMayRead, R_OK) | for_any(kMayModify | kMayExtend | kMayDelete, W_OK) |
         for_any(kMayLookUp | kMayExecute, X_OK);
}

/// What that has answered, as R_OK, W_OK and X_OK.
inline int rights_in(const AccessResult& found, const Credentials& caller) {
  return found.granted.value_or(rights_by_mode(found.attributes, caller));
}

inline unsigned granted_bits(const AccessResult& found, const Operation& operation) {
  const FileType type = found.attributes.type;
  const bool is_directory = type == FileType::kDirectory;
  int rights = rights_in(found, operation.caller);
  // Writing to a device or a pipe changes nothing in the export.
  if (operation.read_only && (is_directory || type == FileType::kRegular)) rights &= ~W_OK;
  if (!found.granted && is_directory && (rights & X_OK) == 0) rights &= ~W_OK;

  unsigned granted = 0;
  if ((rights & R_OK) != 0) granted |= kMayRead;
  if ((rights & X_OK) != 0) granted |= is_directory ? kMayLookUp : kMayExecute;
  if ((rights & W_OK) != 0)
    granted |= kMayModify | kMayExtend | (is_directory ? unsigned{kMayDelete} : 0);
  return granted;
}

/// The verifier of an exclusive creation waits in the file's times until the client sets those
/// (RFC 1813, 3.3.8). It loses two bits, because some file systems end in 2038.
inline Changes times_for_verifier(std::uint64_t verifier) {
  const auto as_time = [](std::uint64_t half) {
    return Time(std::chrono::seconds(half & INT32_MAX));
  };
  return {.accessed = as_time(verifier), .modified = as_time(verifier >> 32)};
}

}  // namespace rdmarpc::nfs::server
