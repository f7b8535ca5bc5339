/* tirpc_client URL: calls greeter_server as a libtirpc program would. */
#include <rdmarpc/tirpc.h>
#include <stdio.h>

int main(int argc, char** argv) {
  CLIENT* handle = rdmarpc_clnt_create(argc > 1 ? argv[1] : "iwarp://127.0.0.1", 0x20000100, 1);
  if (!handle) {
    clnt_pcreateerror("tirpc_client");
    return 1;
  }
  char* name = "libtirpc";
  char* text = NULL; /* The first field of the result. */
  const xdrproc_t string = (xdrproc_t)xdr_wrapstring;
  const struct timeval timeout = {25, 0};
  const enum clnt_stat status =
      clnt_call(handle, 1, string, (void*)&name, string, (void*)&text, timeout);
  puts(status == RPC_SUCCESS ? text : clnt_sperror(handle, "tirpc_client"));
  clnt_freeres(handle, string, (void*)&text);
  clnt_destroy(handle);
  return status == RPC_SUCCESS ? 0 : 1;
}
