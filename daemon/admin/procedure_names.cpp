#include "daemon/admin/procedure_names.h"

#include <rdmarpc/nfs_server.h>
#include <test_program.h>

#include <array>
#include <span>

#include "daemon/lock_refusal.h"

namespace rdmarpc {
namespace {

constexpr auto kNfsNames = std::to_array<std::string_view>(
    {"null",    "getattr",     "setattr", "lookup", "access",   "readlink", "read",   "write",
     "create",  "mkdir",       "symlink", "mknod",  "remove",   "rmdir",    "rename", "link",
     "readdir", "readdirplus", "fsstat",  "fsinfo", "pathconf", "commit"});
constexpr auto kNfs4Names = std::to_array<std::string_view>({"null", "compound"});
constexpr auto kMountNames =
    std::to_array<std::string_view>({"null", "mnt", "dump", "umnt", "umntall", "export"});
constexpr auto kAclNames = std::to_array<std::string_view>({"null", "getacl", "setacl"});
constexpr auto kLockNames =
    std::to_array<std::string_view>({"null", "test", "lock", "cancel", "unlock"});
/// NLM's procedures from 20 on.
constexpr auto kShareNames = std::to_array<std::string_view>({"share", "unshare", "nm_lock"});
constexpr auto kTestNames =
    std::to_array<std::string_view>({"null", "echo", "read", "write", "stat", "delay"});

struct Program {
  std::uint32_t number;
  std::uint32_t version;
  std::string_view name;
  std::span<const std::string_view> procedures;
  std::uint32_t first = 0;
};

constexpr std::array kPrograms{Program{nfs::kNfsProgram, 3, "nfs", kNfsNames},
                               Program{nfs::kNfsProgram, 4, "nfs4", kNfs4Names},
                               Program{nfs::kMountProgram, 3, "mount", kMountNames},
                               Program{nfs::kAclProgram, 3, "nfs_acl", kAclNames},
                               Program{kLockProgram, kLockVersion, "nlm", kLockNames},
                               Program{kLockProgram, kLockVersion, "nlm", kShareNames, 20},
                               Program{RDMARPC_TEST, RDMARPC_TEST_V1, "test", kTestNames}};

}  // namespace

std::optional<ProcedureName> name_of(const Procedure& procedure) {
  for (const Program& program : kPrograms) {
    if (program.number == procedure.program && program.version == procedure.version &&
        procedure.number - program.first < program.procedures.size()) {
      return ProcedureName{program.name, program.procedures[procedure.number - program.first]};
    }
  }
  return std::nullopt;
}

}  // namespace rdmarpc
