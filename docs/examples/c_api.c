/* A server and a client in C: procedure 1 returns its argument, as bulk data. */
#include <rdmarpc/rdmarpc.h>
#include <stdio.h>

enum { PROGRAM = 0x20000102, MAX_SIZE = 65536 };

static void echo(void* context, rdmarpc_request* request) {
  (void)context;
  struct iovec data;
  data.iov_base = (void*)rdmarpc_get_opaque(rdmarpc_request_args(request), MAX_SIZE, &data.iov_len);
  rdmarpc_put_bulk(rdmarpc_request_results(request), &data, 1);
  rdmarpc_request_reply(request); /* GARBAGE_ARGS, if the argument did not decode. */
}

int main(void) {
  static char sent[MAX_SIZE] = "Hello from C";
  static char returned[MAX_SIZE];
  rdmarpc_error error = {.message = "out of memory"};
  rdmarpc_server* server = rdmarpc_server_create(NULL, &error);
  const char* url = NULL;
  if (server && rdmarpc_server_add(server, PROGRAM, 1, 1, echo, NULL, RDMARPC_ON_LOOP, &error))
    url = rdmarpc_server_listen(server, "iwarp://127.0.0.1:0", &error);
  rdmarpc_client* client = url ? rdmarpc_client_connect(url, NULL, &error) : NULL;
  rdmarpc_call* call = client ? rdmarpc_call_create(client, PROGRAM, 1, 1) : NULL;
  rdmarpc_reply* reply = NULL;
  if (call) {
    rdmarpc_put_bulk(rdmarpc_call_args(call), &(struct iovec){sent, sizeof sent}, 1);
    rdmarpc_call_expect_bulk(call, &(struct iovec){returned, sizeof returned}, 1);
    reply = rdmarpc_call_wait(call, &error);
  }
  const size_t size = reply ? rdmarpc_reply_get_bulk(reply) : 0;
  puts(reply ? returned : error.message);
  rdmarpc_reply_destroy(reply);
  rdmarpc_client_destroy(client);
  rdmarpc_server_destroy(server);
  return size == sizeof sent ? 0 : 1;
}
