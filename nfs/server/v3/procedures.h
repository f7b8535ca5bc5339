// The procedures of RFC 1813, 3.3. Each fills in zeroed results, or throws Failure.
// One that throws has changed nothing, unless it is the flush of its change that has failed.
#pragma once

#include "nfs/fs/posix/posix_file_system.h"

namespace rdmarpc::nfsd {

// file_procedures.cpp
void get_attributes(Call& call, const nfs_fh3& args, GETATTR3res& results);
void change_attributes(Call& call, const SETATTR3args& args, change3res& results);
void check_access(Call& call, const ACCESS3args& args, ACCESS3res& results);
void describe_space(Call& call, const nfs_fh3& args, FSSTAT3res& results);
void describe_limits(Call& call, const nfs_fh3& args, FSINFO3res& results);
void describe_names(Call& call, const nfs_fh3& args, PATHCONF3res& results);

// data_procedures.cpp
void read_link(Call& call, const nfs_fh3& args, READLINK3res& results);
void read_data(Call& call, const READ3args& args, READ3res& results);
/// READ without a wait, for the loop's thread. False if a worker must do it.
bool read_cached(Call& call, const READ3args& args, READ3res& results);
void write_data(Call& call, const WRITE3args& args, WRITE3res& results);
void commit(Call& call, const COMMIT3args& args, COMMIT3res& results);

// create_procedures.cpp
void create_file(Call& call, const CREATE3args& args, CREATE3res& results);
void create_directory(Call& call, const MKDIR3args& args, CREATE3res& results);
void create_symlink(Call& call, const SYMLINK3args& args, CREATE3res& results);
void create_special(Call& call, const MKNOD3args& args, CREATE3res& results);

// name_procedures.cpp
void look_up(Call& call, const diropargs3& args, LOOKUP3res& results);
void remove_file(Call& call, const diropargs3& args, change3res& results);
void remove_directory(Call& call, const diropargs3& args, change3res& results);
void rename_entry(Call& call, const RENAME3args& args, RENAME3res& results);
void link_file(Call& call, const LINK3args& args, LINK3res& results);

// list_procedures.cpp
void list_names(Call& call, const READDIR3args& args, READDIR3res& results);
void list_files(Call& call, const READDIRPLUS3args& args, READDIRPLUS3res& results);

}  // namespace rdmarpc::nfsd
