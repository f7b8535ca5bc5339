/* bridge_server stock|URL: rpcgen's dispatch functions, on libtirpc or on the bridge. */
#include <arpa/inet.h>
#include <rdmarpc/tirpc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "mount.h"
#include "quirks.h"
#include "spray.h"
#include "test_program.h"

/* NOLINTBEGIN(*-non-const-global-variables,*-unused-parameters,*-named-parameter,*-non-const-parameter,*DeprecatedOrUnsafeBufferHandling):
 * as rpcgen wants it. */
void sprayprog_1(struct svc_req*, SVCXPRT*);
void mountprog_1(struct svc_req*, SVCXPRT*);
void rdmarpc_test_1(struct svc_req*, SVCXPRT*);

static char done;
static spraycumul sprayed;
static mountlist mounted;

void* sprayproc_spray_1_svc(sprayarr* data, struct svc_req* call) {
  /* The checksum depends on the order of the calls. */
  ++sprayed.counter;
  sprayed.clock.sec = sprayed.clock.sec * 31 + data->sprayarr_len;
  sprayed.clock.usec += data->sprayarr_len ? (u_char)data->sprayarr_val[data->sprayarr_len - 1] : 0;
  return NULL;
}
spraycumul* sprayproc_get_1_svc(void* none, struct svc_req* call) { return &sprayed; }
void* sprayproc_clear_1_svc(void* none, struct svc_req* call) {
  sprayed = (spraycumul){0};
  return &done;
}

void* mountproc_null_1_svc(void* none, struct svc_req* call) { return &done; }
fhstatus* mountproc_mnt_1_svc(dirpath* path, struct svc_req* call) {
  static fhstatus status;
  status = (fhstatus){.fhs_status = **path == '/' ? 0 : 2};
  if (status.fhs_status != 0) return &status;
  memcpy(status.fhstatus_u.fhs_fhandle, *path, strnlen(*path, FHSIZE));
  mountlist node = malloc(sizeof *node);
  *node = (mountbody){strdup("client"), strdup(*path), mounted};
  mounted = node;
  return &status;
}
mountlist* mountproc_dump_1_svc(void* none, struct svc_req* call) { return &mounted; }
void* mountproc_umnt_1_svc(dirpath* path, struct svc_req* call) { return &done; }
void* mountproc_umntall_1_svc(void* none, struct svc_req* call) {
  xdr_free(ROUTINE(xdr_mountlist), (void*)&mounted);
  return &done;
}
exports* mountproc_export_1_svc(void* none, struct svc_req* call) {
  static groupnode group = {"everyone", NULL};
  static exportnode node = {"/srv", &group, NULL};
  static exports list = &node;
  return &list;
}
exports* mountproc_exportall_1_svc(void* none, struct svc_req* call) {
  static exports empty;
  return &empty;
}

void* test_null_1_svc(void* none, struct svc_req* call) { return &done; }
test_echo_message* test_echo_1_svc(test_echo_message* args, struct svc_req* call) { return args; }
test_read_result* test_read_1_svc(test_read_args* args, struct svc_req* call) { return NULL; }
test_write_result* test_write_1_svc(test_write_args* args, struct svc_req* call) { return NULL; }
test_attributes* test_stat_1_svc(u_quad_t* id, struct svc_req* call) { return NULL; }
u_int* test_delay_1_svc(u_int* time, struct svc_req* call) { return time; }

static void quirks(struct svc_req* call, SVCXPRT* handle) {
  static char text[8000];
  char* result = text;
  const struct authunix_parms* caller = call->rq_clntcred;
  const struct sockaddr_in* peer = svc_getrpccaller(handle)->buf;
  switch (call->rq_proc) {
    case WEAK_AUTH:
      svcerr_weakauth(handle);
      return;
    case BAD_CREDENTIALS:
      svcerr_auth(handle, AUTH_BADCRED);
      return;
    case SYSTEM_ERROR:
      svcerr_systemerr(handle);
      return;
    case OTHER_VERSION:
      svcerr_progvers(handle, 7, 9);
      return;
    case SILENT:
      return;
    case DIE:
      _exit(0);
    case SLOW:
      usleep(1500000);
      memset(text, 's', sizeof text - 1);
      break;
    case WHO:
      if (call->rq_cred.oa_flavor != AUTH_UNIX) {
        (void)snprintf(text, sizeof text, "flavor %d", call->rq_cred.oa_flavor);
        break;
      }
      (void)snprintf(text, sizeof text, "%s %u %u %u/%u in %u bytes, family %d",
                     caller->aup_machname, caller->aup_uid, caller->aup_gid, caller->aup_gids[1],
                     caller->aup_len, call->rq_cred.oa_length, peer->sin_family);
      break;
    default:
      svcerr_noproc(handle);
      return;
  }
  svc_sendreply(handle, ROUTINE(xdr_wrapstring), (void*)&result);
}

int main(int argc, char** argv) {
  const struct {
    rpcprog_t number;
    void (*dispatch)(struct svc_req*, SVCXPRT*);
  } programs[] = {{SPRAYPROG, sprayprog_1},
                  {MOUNTPROG, mountprog_1},
                  {RDMARPC_TEST, rdmarpc_test_1},
                  {QUIRKS, quirks}};
  if (argc != 2) return 2;

  if (strcmp(argv[1], "stock") == 0) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    const int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (listener < 0 || bind(listener, (struct sockaddr*)&address, size) != 0 ||
        listen(listener, 8) != 0)
      return 1;
    getsockname(listener, (struct sockaddr*)&address, &size);
    SVCXPRT* handle = svctcp_create(listener, 0, 0);
    for (int i = 0; i < 4; ++i)
      svc_register(handle, programs[i].number, 1, programs[i].dispatch, 0);
    (void)fprintf(stderr, "listening on tcp://127.0.0.1:%d\n", ntohs(address.sin_port));
    svc_run();
  } else {
    rdmarpc_server* server = rdmarpc_server_create(NULL, NULL);
    for (int i = 0; i < 4; ++i)
      rdmarpc_svc_register(server, programs[i].number, 1, programs[i].dispatch, NULL);
    (void)fprintf(stderr, "listening on %s\n", rdmarpc_server_listen(server, argv[1], NULL));
    pause();
  }
  return 1;
}
/* NOLINTEND(*-non-const-global-variables,*-unused-parameters,*-named-parameter,*-non-const-parameter,*DeprecatedOrUnsafeBufferHandling)
 */
