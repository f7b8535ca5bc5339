// Between libacl's ACLs and the library's.
#pragma once

#include <rdmarpc/nfs_types.h>
#include <sys/acl.h>

#include <memory>

namespace rdmarpc::nfs::posix {

struct FreeAcl {
  void operator()(void* object) const { acl_free(object); }
};
using LocalAcl = std::unique_ptr<std::remove_pointer_t<acl_t>, FreeAcl>;

/// On failure, these two return nothing and set errno.
std::optional<Acl> read_local_acl(const char* path, acl_type_t type);
LocalAcl to_local_acl(const Acl& acl);

}  // namespace rdmarpc::nfs::posix
