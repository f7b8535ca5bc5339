// What all parts of version 4 use.
#pragma once

#include <nfs4.rdmarpc.h>

#include <exception>
#include <string_view>

namespace rdmarpc::nfs::v4 {

namespace coders = rdmarpc_coders_nfs4;

/// In one COMPOUND.
inline constexpr std::uint32_t kMostOperations = 64;

/// Ends an operation with a status, and no results.
class Refusal : public std::exception {
 public:
  explicit Refusal(nfsstat4 status) : status_(status) {}
  [[nodiscard]] nfsstat4 status() const { return status_; }

 private:
  nfsstat4 status_;
};

/// Version 4.1 has no status for a limit on state. This one ends a client's tries at once.
class LimitReached : public Refusal {
 public:
  LimitReached() : Refusal(NFS4ERR_NOSPC) {}
};

inline void require(bool condition, nfsstat4 otherwise) {
  if (!condition) throw Refusal(otherwise);
}

inline std::string_view text_of(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}
inline AsOpaque as_opaque(std::string_view text) { return {std::as_bytes(std::span(text))}; }

// The special stateids (RFC 5661, 8.2.3).
inline constexpr stateid4 kInvalidStateid{UINT32_MAX, 0, 0};

inline bool stands_for_current(const stateid4& id) {
  return id.seqid == 1 && id.boot == 0 && id.number == 0;
}

/// It lets a client read or write without an open. We treat both such stateids alike.
inline bool is_anonymous(const stateid4& id) {
  return (id.seqid == 0 && id.boot == 0 && id.number == 0) ||
         (id.seqid == UINT32_MAX && id.boot == UINT32_MAX && id.number == UINT64_MAX);
}

}  // namespace rdmarpc::nfs::v4
