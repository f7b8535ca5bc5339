// Between version 3's values and a FileSystem's.
#pragma once

#include <nfs3.h>
#include <rdmarpc/nfs_file_system.h>

#include <exception>

#include "nfs/protocol/nfs3_values.h"

namespace rdmarpc::nfs::v3 {

/// Ends a call with a status of the server's own. Whatever checks an argument throws it.
class Refusal : public std::exception {
 public:
  explicit Refusal(nfsstat3 status) : status_(status) {}
  [[nodiscard]] nfsstat3 status() const { return status_; }

 private:
  nfsstat3 status_;
};

inline void require(bool condition, nfsstat3 otherwise) {
  if (!condition) throw Refusal(otherwise);
}

/// Version 3's times run from 1970 to 2106.
nfstime3 to_nfstime3(Time time);
fattr3 to_fattr3(const Metadata& file, std::uint64_t file_system_id);
/// Refuses values that no file can take.
Changes to_changes(const sattr3& wanted);
/// One component, which may be "." or "..".
std::string_view checked_name(const filename3& name);

}  // namespace rdmarpc::nfs::v3
