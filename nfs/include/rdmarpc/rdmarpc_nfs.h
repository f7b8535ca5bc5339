/* The NFS client's C API. Link rdmarpc::nfs. It mirrors AsyncMount and OpenFile, whose headers have
 * the details. An operation is described once, and then run in any of three ways: blocking, with a
 * callback, or in batches. No function throws. Times are in milliseconds. */
#ifndef RDMARPC_RDMARPC_NFS_H
#define RDMARPC_RDMARPC_NFS_H

/* NOLINTBEGIN(modernize-*): this is C. */
#include <rdmarpc/rdmarpc.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Threads: any number at once, but none while it is unmounted. */
typedef struct rdmarpc_nfs rdmarpc_nfs;
/* Threads: any number at once. It lasts until RDMARPC_NFS_CLOSE, or until its mount ends. */
typedef struct rdmarpc_nfs_file rdmarpc_nfs_file;

/* The rest are plain values. Set `size` to sizeof the struct. A zero elsewhere means the default.
 */
typedef struct rdmarpc_nfs_options {
  size_t size;
  const rdmarpc_client_options* client;
  uint32_t threads;
  uint32_t mount_port;
  size_t cache_bytes;
  int32_t cache_ms;            /* -1 turns the cache off. */
  uint32_t skips_revalidation; /* If not 0, opening trusts the cache too. */
} rdmarpc_nfs_options;

typedef struct rdmarpc_nfs_stat {
  uint32_t mode; /* With the type, as in struct stat. */
  uint32_t links, uid, gid;
  uint64_t size, used, file_id;
  int64_t accessed_ns, modified_ns, changed_ns; /* Since 1970. */
} rdmarpc_nfs_stat;

typedef struct rdmarpc_nfs_entry {
  const char* name;
  int error; /* An errno, if `stat` could not be had. */
  rdmarpc_nfs_stat stat;
} rdmarpc_nfs_entry;

/* What each takes from rdmarpc_nfs_op, and after the arrow what it gives in rdmarpc_nfs_done.
 * Operations in progress have no order, not even within a batch: a COMMIT covers only the writes
 * to its rdmarpc_nfs_file that had completed when it was submitted. */
typedef enum rdmarpc_nfs_opcode {
  RDMARPC_NFS_READ_FILE = 1,     /* path, buffer -> the size. If it does not fit, -EFBIG. */
  RDMARPC_NFS_OPEN,              /* path, flags, mode -> file, stat */
  RDMARPC_NFS_READ,              /* file, offset, buffer or pieces -> the size */
  RDMARPC_NFS_WRITE,             /* file, offset, buffer or pieces -> the size. It is durable. */
  RDMARPC_NFS_WRITE_UNCOMMITTED, /* The same. Keep the data until a COMMIT succeeds, or CLOSE. */
  RDMARPC_NFS_COMMIT,            /* file */
  RDMARPC_NFS_CLOSE,             /* file, which this ends unless it gives -EBUSY */
  RDMARPC_NFS_STAT,              /* path, flags -> stat */
  RDMARPC_NFS_SET_STAT,          /* path, flags, stat */
  RDMARPC_NFS_LIST,              /* path -> entries, and their count */
  RDMARPC_NFS_MKDIR,             /* path, mode -> stat */
  RDMARPC_NFS_RMDIR,             /* path */
  RDMARPC_NFS_REMOVE,            /* path */
  RDMARPC_NFS_RENAME,            /* path, and the new one in other */
  RDMARPC_NFS_LINK,              /* path, and the new one in other */
  RDMARPC_NFS_SYMLINK,           /* path, and its target in other -> stat */
  RDMARPC_NFS_READLINK           /* path, buffer -> the length, less its NUL; or -ERANGE */
} rdmarpc_nfs_opcode;

enum {
  /* For OPEN. */
  RDMARPC_NFS_CREATE = 0x001,
  RDMARPC_NFS_EXCLUSIVE = 0x002, /* Creates the file, and fails if it exists. */
  RDMARPC_NFS_TRUNCATE = 0x004,
  /* For STAT. */
  RDMARPC_NFS_NO_FOLLOW = 0x008,
  /* For SET_STAT: which fields count. */
  RDMARPC_NFS_SET_MODE = 0x010,
  RDMARPC_NFS_SET_UID = 0x020,
  RDMARPC_NFS_SET_GID = 0x040,
  RDMARPC_NFS_SET_SIZE = 0x080,
  RDMARPC_NFS_SET_ACCESSED = 0x100,
  RDMARPC_NFS_SET_MODIFIED = 0x200
};

/* Zero what is not used. All is copied at the start, but for the memory of the data. */
typedef struct rdmarpc_nfs_op {
  uint32_t opcode;
  uint32_t flags;
  uint64_t tag;     /* Yours: it comes back, and names the operation to rdmarpc_nfs_cancel(). */
  const char* path; /* Absolute on the server, or relative to the URL's. */
  const char* other;
  rdmarpc_nfs_file* file;
  uint64_t offset;
  void* buffer;
  size_t size;
  const struct iovec* pieces; /* In place of the buffer. */
  size_t piece_count;
  const rdmarpc_nfs_stat* stat;
  uint32_t mode;       /* 0 means 0644, or 0755 for a directory. No umask is applied. */
  uint32_t timeout_ms; /* For the whole operation. With 0, each of its calls has the client's. */
  uint64_t reserved[2];
} rdmarpc_nfs_op;

typedef struct rdmarpc_nfs_done {
  uint64_t tag;
  int64_t result; /* Minus an errno, if it has failed. Only then is `error` set. */
  rdmarpc_nfs_file* file;
  rdmarpc_nfs_entry* entries; /* Give them to free(). */
  rdmarpc_nfs_stat stat;
  rdmarpc_error error;
} rdmarpc_nfs_done;

/* It runs on the client's thread or loop, and must not block or unmount. */
typedef void rdmarpc_nfs_callback(void* context, const rdmarpc_nfs_done* done);

/* clang-format off */
/* `url` is scheme://HOST[,HOST]...[:PORT]/absolute/path. `options` may be NULL. It blocks. */
RDMARPC_API rdmarpc_nfs* rdmarpc_nfs_mount(const char* url, const rdmarpc_nfs_options* options,
                                           rdmarpc_error* error) RDMARPC_NOEXCEPT;
/* Cancels what is in progress, and ends the files without committing them. */
RDMARPC_API void rdmarpc_nfs_unmount(rdmarpc_nfs* nfs) RDMARPC_NOEXCEPT;
RDMARPC_API rdmarpc_registration* rdmarpc_nfs_register(rdmarpc_nfs* nfs, void* memory,
                                                       size_t size) RDMARPC_NOEXCEPT;

/* Blocks, and returns done->result. `done` may be NULL, but not for OPEN and LIST. */
RDMARPC_API int64_t rdmarpc_nfs_run(rdmarpc_nfs* nfs, const rdmarpc_nfs_op* op,
                                    rdmarpc_nfs_done* done) RDMARPC_NOEXCEPT;
/* `callback` runs once, unless this returns false. */
RDMARPC_API bool rdmarpc_nfs_start(rdmarpc_nfs* nfs, const rdmarpc_nfs_op* op,
                                   rdmarpc_nfs_callback* callback, void* context,
                                   rdmarpc_error* error) RDMARPC_NOEXCEPT;
/* Starts `count` operations. Then it waits until `least` of those that this function has started
 * are complete, or all of them, or `wait_ms` has passed (-1 for no limit). It puts up to `room` of
 * them in `done`, and returns how many. If it returns -1, none has started. */
RDMARPC_API int rdmarpc_nfs_exchange(rdmarpc_nfs* nfs, const rdmarpc_nfs_op* ops, int count,
                                     rdmarpc_nfs_done* done, int least, int room, int wait_ms,
                                     rdmarpc_error* error) RDMARPC_NOEXCEPT;
/* Those with this tag that _start or _exchange has started complete soon, with -ECANCELED unless
 * their outcome is already known. */
RDMARPC_API void rdmarpc_nfs_cancel(rdmarpc_nfs* nfs, uint64_t tag) RDMARPC_NOEXCEPT;
/* clang-format on */

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*) */

#endif
