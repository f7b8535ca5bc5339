/* Reads the files that standard input names, 64 at a time, in batches.   c_loader URL <PATHS */
#include <rdmarpc/rdmarpc_nfs.h>
#include <stdio.h>
#include <string.h>

enum { kDepth = 64, kMostFileBytes = 96 << 10, kMostPathBytes = 4096 };

static int complain(const char* subject, const rdmarpc_error* error) {
  (void)fprintf(stderr, "%s: %s\n", subject, error->message);
  return 1;
}

int main(int argc, char** argv) {
  static char memory[kDepth][kMostFileBytes];
  static char paths[kDepth][kMostPathBytes];
  static rdmarpc_nfs_done done[kDepth];
  rdmarpc_error error;
  rdmarpc_nfs* nfs = rdmarpc_nfs_mount(argc > 1 ? argv[1] : "", NULL, &error);
  if (!nfs) return complain("cannot mount", &error);
  rdmarpc_registration* registration = rdmarpc_nfs_register(nfs, memory, sizeof memory);

  long long files = 0;
  long long bytes = 0;
  int status = 0;
  for (int i = 0; i < kDepth; ++i) done[i].tag = (uint64_t)i; /* A tag is a buffer's index. */
  for (int ended = kDepth; ended > 0;) {
    rdmarpc_nfs_op ops[kDepth];
    int count = 0;
    for (; count < ended && fgets(paths[done[count].tag], kMostPathBytes, stdin); ++count) {
      const uint64_t tag = done[count].tag;
      paths[tag][strcspn(paths[tag], "\n")] = '\0';
      ops[count] = (rdmarpc_nfs_op){.opcode = RDMARPC_NFS_READ_FILE,
                                    .tag = tag,
                                    .path = paths[tag],
                                    .buffer = memory[tag],
                                    .size = kMostFileBytes};
    }
    ended = rdmarpc_nfs_exchange(nfs, ops, count, done, kDepth / 4, kDepth, -1, &error);
    if (ended < 0) status = complain("cannot read", &error);
    for (const rdmarpc_nfs_done* each = done; each - done < ended; ++each) {
      if (each->result >= 0) { /* The file is now in memory[each->tag]. */
        ++files;
        bytes += each->result;
      } else {
        status = complain(paths[each->tag], &each->error);
      }
    }
  }
  printf("%lld files, %lld bytes\n", files, bytes);
  rdmarpc_nfs_unmount(nfs);
  rdmarpc_registration_destroy(registration);
  return status;
}
