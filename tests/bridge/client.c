/* bridge_client stock|bridge URL: prints what rpcgen's stubs and libtirpc's calls give.
 * Only make_handle() knows which library carries them. The server ends with the last call. */
#include <arpa/inet.h>
#include <rdmarpc/tirpc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "mount.h"
#include "quirks.h"
#include "spray.h"
#include "test_program.h"

static const struct timeval patient = {25, 0};
static const struct timeval zero = {0, 0};

static CLIENT* make_handle(char** argv, rpcprog_t program) {
  if (strcmp(argv[1], "stock") != 0) return rdmarpc_clnt_create(argv[2], program, 1);
  const in_port_t port = htons((in_port_t)strtol(strrchr(argv[2], ':') + 1, NULL, 10));
  struct sockaddr_in address = {
      .sin_family = AF_INET, .sin_port = port, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  int socket = RPC_ANYSOCK;
  return clnttcp_create(&address, program, 1, &socket, 0, 0);
}

static void report(CLIENT* handle, const char* label) { puts(clnt_sperror(handle, label)); }

static void call_plain(CLIENT* handle, const char* label, rpcproc_t number,
                       struct timeval timeout) {
  char* text = NULL;
  if (clnt_call(handle, number, ROUTINE(xdr_void), NULL, ROUTINE(xdr_wrapstring), (void*)&text,
                timeout) == RPC_SUCCESS) {
    printf("%s: %.60s\n", label, text);
  }
  report(handle, label);
  clnt_freeres(handle, ROUTINE(xdr_wrapstring), (void*)&text);
}

static void try_spray(char** argv) {
  static char data[SPRAYMAX + 1];
  CLIENT* handle = make_handle(argv, SPRAYPROG);
  sprayproc_clear_1(NULL, handle);
  report(handle, "clear");
  int counts[RPC_TIMEDOUT + 1] = {0};
  for (u_int i = 0; i < 600; ++i) {
    sprayarr array = {i * 977 % SPRAYMAX + 1, data};
    data[array.sprayarr_len - 1] = (char)i; /* The call must have its own copy by the next round. */
    ++counts[clnt_call(handle, SPRAYPROC_SPRAY, ROUTINE(xdr_sprayarr), &array,
                       i % 2 ? ROUTINE(xdr_void) : NULL, NULL, zero)];
    data[array.sprayarr_len - 1] = 0;
  }
  const spraycumul* total = sprayproc_get_1(NULL, handle);
  printf("batched %d, timed out %d; got %u %u %u\n", counts[RPC_SUCCESS], counts[RPC_TIMEDOUT],
         total->counter, total->clock.sec, total->clock.usec);

  CLIENT* other = make_handle(argv, SPRAYPROG);
  sprayproc_spray_1(&(sprayarr){SPRAYMAX + 1, data}, other);
  report(other, "too long to encode");
  clnt_destroy(other);
  clnt_destroy(handle);
}

/* Writes a string and then goes back for its length, and would be wrong if it ran twice. */
static bool_t put_patched(XDR* stream, int* runs) {
  u_int length = 0;
  const u_int start = xdr_getpos(stream);
  if (++*runs > 1 || !xdr_u_int(stream, &length) || !xdr_opaque(stream, "/patch", 6)) return FALSE;
  const u_int end = xdr_getpos(stream);
  length = 6;
  return xdr_setpos(stream, start) && xdr_u_int(stream, &length) && xdr_setpos(stream, end);
}

static void try_mount(char** argv) {
  CLIENT* handle = make_handle(argv, MOUNTPROG);
  char path[MNTPATHLEN] = {0};
  char* argument = path;
  printf("missing: %u\n", mountproc_mnt_1(&argument, handle)->fhs_status);
  for (int i = 0; i < 900; ++i) path[i] = '/';
  for (int i = 0; i < 100; ++i) {
    path[1] = (char)('a' + i % 26);
    const fhstatus* status = mountproc_mnt_1(&argument, handle);
    if (i % 40 == 0) printf("handle: %.32s\n", status->fhstatus_u.fhs_fhandle);
  }
  int runs = 0;
  fhstatus patched = {0};
  clnt_call(handle, MOUNTPROC_MNT, ROUTINE(put_patched), &runs, ROUTINE(xdr_fhstatus), &patched,
            patient);
  report(handle, patched.fhstatus_u.fhs_fhandle);
  mountlist* list = mountproc_dump_1(NULL, handle);
  for (mountlist node = *list; node; node = node->ml_next) printf("%c", node->ml_directory[1]);
  const int freed = clnt_freeres(handle, ROUTINE(xdr_mountlist), (void*)list);
  printf("\nfreed: %d %d\n", freed, *list == NULL);
  exports* exported = mountproc_export_1(NULL, handle);
  printf("%s %s\n", (*exported)->ex_dir, (*exported)->ex_groups->gr_name);
  clnt_freeres(handle, ROUTINE(xdr_exports), (void*)exported);
  call_plain(handle, "no arguments", MOUNTPROC_MNT, patient);
  call_plain(handle, "no results", MOUNTPROC_UMNTALL, patient);
  call_plain(handle, "no procedure", 99, patient);
  clnt_destroy(handle);
}

static void try_large(char** argv) {
  enum { SIZE = 1 << 20 };
  CLIENT* handle = make_handle(argv, RDMARPC_TEST);
  char* data = malloc(SIZE);
  for (int i = 0; i < SIZE; ++i) data[i] = (char)(i % 251);
  test_echo_message* echoed = test_echo_1(&(test_echo_message){{SIZE, data}, 42}, handle);
  report(handle, "1 MiB");
  if (echoed) {
    printf("%u bytes, tag %d, same: %d\n", echoed->data.data_len, (int)echoed->tag,
           memcmp(echoed->data.data_val, data, SIZE) == 0);
    clnt_freeres(handle, ROUTINE(xdr_test_echo_message), echoed);
  }
  free(data);
  clnt_destroy(handle);
}

static void try_control(CLIENT* handle) {
  u_int word = 2;
  printf("set version: %d\n", clnt_control(handle, CLSET_VERS, &word));
  call_plain(handle, "version 2", WHO, patient);
  word = 1;
  clnt_control(handle, CLSET_VERS, &word);
  clnt_control(handle, CLSET_PROG, &word);
  call_plain(handle, "program 1", WHO, patient);
  word = QUIRKS;
  clnt_control(handle, CLSET_PROG, &word);
  /* Not the value: libtirpc 1.3.3 counts XIDs in the wrong byte order. */
  printf("xid: %d", clnt_control(handle, CLSET_XID, &word));
  printf(" %d\n", clnt_control(handle, CLGET_XID, &word));
  call_plain(handle, "who", WHO, patient);
  const u_int requests[] = {CLGET_PROG, CLGET_VERS, CLSET_RETRY_TIMEOUT, 999};
  for (int i = 0; i < 4; ++i) {
    const int known = clnt_control(handle, requests[i], &word);
    printf("control %u: %d %u\n", requests[i], known, word);
  }
  struct timeval time = {-1, 0};
  printf("bad timeout: %d\n", clnt_control(handle, CLSET_TIMEOUT, &time));
  clnt_control(handle, CLGET_TIMEOUT, &time);
  struct sockaddr_in address;
  clnt_control(handle, CLGET_SERVER_ADDR, &address);
  printf("timeout %ld, family %d\n", time.tv_sec, address.sin_family);
}

static void try_quirks(char** argv) {
  CLIENT* handle = make_handle(argv, QUIRKS);
  for (rpcproc_t number = WEAK_AUTH; number <= OTHER_VERSION; ++number)
    call_plain(handle, "refused", number, patient);
  try_control(handle);
  auth_destroy(handle->cl_auth);
  handle->cl_auth = authunix_create("machine", 1000, 100, 2, (gid_t[]){4, 24});
  call_plain(handle, "who", WHO, patient);

  call_plain(handle, "slow", SLOW, (struct timeval){0, 200000});
  call_plain(handle, "after the late reply", WHO, patient);
  /* On a handle of its own: libtirpc takes the next reply for this one's, and discards it. */
  CLIENT* other = make_handle(argv, QUIRKS);
  call_plain(other, "unanswered", SILENT, (struct timeval){1, 0});
  clnt_destroy(other);
  struct timeval longer = {20, 0};
  clnt_control(handle, CLSET_TIMEOUT, &longer);
  call_plain(handle, "slow, with a set timeout", SLOW, (struct timeval){0, 200000});
  call_plain(handle, "the server dies", DIE, patient);
  auth_destroy(handle->cl_auth);
  clnt_destroy(handle);
}

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  CLIENT* first = make_handle(argv, QUIRKS);
  if (!first) {
    puts(clnt_spcreateerror("create"));
    return 1;
  }
  clnt_destroy(first);
  try_spray(argv);
  try_mount(argv);
  try_large(argv);
  try_quirks(argv);
  return 0;
}
