/* The C API. Each handle mirrors the C++ class of its name, whose header has the details.
 * No function throws. Those that can fail return NULL or false, and fill in `error` if it is not
 * NULL. Times are in milliseconds. */
#ifndef RDMARPC_RDMARPC_H
#define RDMARPC_RDMARPC_H

/* NOLINTBEGIN(modernize-*): this is C. */
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/socket.h>
#include <sys/uio.h>

#include <rdmarpc/export.h>

#ifdef __cplusplus
#define RDMARPC_NOEXCEPT noexcept
extern "C" {
#else
#define RDMARPC_NOEXCEPT
#endif

/* Threads: the one that made it. */
typedef struct rdmarpc_loop rdmarpc_loop;
/* Threads: any number at once, but none while it is destroyed. */
typedef struct rdmarpc_client rdmarpc_client;
typedef struct rdmarpc_server rdmarpc_server;
typedef struct rdmarpc_caller rdmarpc_caller;
/* Threads: any, one at a time. */
typedef struct rdmarpc_call rdmarpc_call;
typedef struct rdmarpc_reply rdmarpc_reply;
typedef struct rdmarpc_request rdmarpc_request;
typedef struct rdmarpc_registration rdmarpc_registration;
/* These two belong to their call, reply or request. */
typedef struct rdmarpc_encoder rdmarpc_encoder;
typedef struct rdmarpc_decoder rdmarpc_decoder;

/* The rest are plain values. */
typedef enum rdmarpc_error_kind {
  RDMARPC_INVALID,
  RDMARPC_UNREACHABLE,
  RDMARPC_DISCONNECTED,
  RDMARPC_TIMED_OUT,
  RDMARPC_CANCELLED,
  RDMARPC_REJECTED,
  RDMARPC_PROTOCOL,
  RDMARPC_NO_RESOURCES,
  RDMARPC_FAILED /* Only from the NFS client. */
} rdmarpc_error_kind;

typedef enum rdmarpc_status {
  RDMARPC_NOT_REJECTED,
  RDMARPC_PROG_UNAVAIL,
  RDMARPC_PROG_MISMATCH,
  RDMARPC_PROC_UNAVAIL,
  RDMARPC_GARBAGE_ARGS,
  RDMARPC_SYSTEM_ERR,
  RDMARPC_RPC_MISMATCH,
  RDMARPC_AUTH_ERROR,
  RDMARPC_ERR_VERS,
  RDMARPC_ERR_CHUNK
} rdmarpc_status;

typedef struct rdmarpc_error {
  rdmarpc_error_kind kind;
  bool may_have_run;
  rdmarpc_status status;
  uint32_t low, high; /* With a version mismatch. */
  uint32_t auth_stat; /* With RDMARPC_AUTH_ERROR. */
  char message[256];
} rdmarpc_error;

typedef struct rdmarpc_auth_sys {
  const char* machine_name;
  uint32_t uid, gid;
  const uint32_t* gids;
  size_t gid_count;
} rdmarpc_auth_sys;

typedef struct rdmarpc_call_id {
  uint64_t opaque[2];
} rdmarpc_call_id;

typedef enum rdmarpc_run_on { RDMARPC_ON_LOOP, RDMARPC_ON_WORKER, RDMARPC_IN_ORDER } rdmarpc_run_on;

/* Set `size` to sizeof the struct, so that later versions can add fields. A zero elsewhere means
 * the default. */
typedef struct rdmarpc_client_options {
  size_t size;
  rdmarpc_loop* loop;
  uint32_t connections;
  uint32_t connect_timeout_ms;
  uint32_t call_timeout_ms;
  uint32_t poll_us;
  const rdmarpc_auth_sys* auth_sys;
} rdmarpc_client_options;

typedef struct rdmarpc_server_options {
  size_t size;
  rdmarpc_loop* loop;
  uint32_t credits;
  uint32_t workers;
  uint32_t max_call_bytes;
  uint32_t poll_us;
  /* `level` is 0 for debug, up to 3 for an error. */
  void (*log)(void* context, int level, const char* message);
  void* log_context;
} rdmarpc_server_options;

/* One of `reply` and `error` is NULL. The callback owns the reply. */
typedef void rdmarpc_callback(void* context, rdmarpc_reply* reply, const rdmarpc_error* error);
/* The handler owns the request, until it answers. */
typedef void rdmarpc_handler(void* context, rdmarpc_request* request);

/* clang-format off */
RDMARPC_API rdmarpc_loop* rdmarpc_loop_create(rdmarpc_error* error) RDMARPC_NOEXCEPT;
RDMARPC_API void rdmarpc_loop_destroy(rdmarpc_loop* loop) RDMARPC_NOEXCEPT;
RDMARPC_API int rdmarpc_loop_descriptor(rdmarpc_loop* loop) RDMARPC_NOEXCEPT;
/* As poll() takes it: -1 for none. */
RDMARPC_API int rdmarpc_loop_next_timeout(rdmarpc_loop* loop) RDMARPC_NOEXCEPT;
RDMARPC_API bool rdmarpc_loop_progress(rdmarpc_loop* loop, int max_wait_ms,
                                       rdmarpc_error* error) RDMARPC_NOEXCEPT;

/* `options` may be NULL. */
RDMARPC_API rdmarpc_client* rdmarpc_client_connect(const char* url,
                                                   const rdmarpc_client_options* options,
                                                   rdmarpc_error* error) RDMARPC_NOEXCEPT;
RDMARPC_API void rdmarpc_client_destroy(rdmarpc_client* client) RDMARPC_NOEXCEPT;
RDMARPC_API void rdmarpc_client_cancel(rdmarpc_client* client, rdmarpc_call_id id) RDMARPC_NOEXCEPT;
RDMARPC_API rdmarpc_registration* rdmarpc_client_register(rdmarpc_client* client, void* memory,
                                                          size_t size) RDMARPC_NOEXCEPT;
/* Like C++'s KeyLife::kConnection: the server may be able to read and write all of the memory at
 * any time, until the registration is destroyed. Only for a server that you trust. */
RDMARPC_API rdmarpc_registration* rdmarpc_client_register_lasting(rdmarpc_client* client,
                                                                  void* memory,
                                                                  size_t size) RDMARPC_NOEXCEPT;
RDMARPC_API void rdmarpc_registration_destroy(rdmarpc_registration* registration) RDMARPC_NOEXCEPT;

/* NULL if memory has run out. rdmarpc_call_wait, _start or _destroy ends the handle. */
RDMARPC_API rdmarpc_call* rdmarpc_call_create(rdmarpc_client* client, uint32_t program,
                                              uint32_t version, uint32_t procedure) RDMARPC_NOEXCEPT;
RDMARPC_API rdmarpc_encoder* rdmarpc_call_args(rdmarpc_call* call) RDMARPC_NOEXCEPT;
RDMARPC_API void rdmarpc_call_expect_bulk(rdmarpc_call* call, const struct iovec* pieces,
                                          size_t count) RDMARPC_NOEXCEPT;
RDMARPC_API void rdmarpc_call_max_results(rdmarpc_call* call, size_t size) RDMARPC_NOEXCEPT;
RDMARPC_API void rdmarpc_call_timeout(rdmarpc_call* call, uint32_t milliseconds) RDMARPC_NOEXCEPT;
RDMARPC_API void rdmarpc_call_resendable(rdmarpc_call* call) RDMARPC_NOEXCEPT;
RDMARPC_API void rdmarpc_call_resendable_to_same_address(rdmarpc_call* call) RDMARPC_NOEXCEPT;
RDMARPC_API void rdmarpc_call_via(rdmarpc_call* call, size_t address) RDMARPC_NOEXCEPT;
RDMARPC_API rdmarpc_call_id rdmarpc_call_get_id(const rdmarpc_call* call) RDMARPC_NOEXCEPT;
RDMARPC_API rdmarpc_reply* rdmarpc_call_wait(rdmarpc_call* call,
                                             rdmarpc_error* error) RDMARPC_NOEXCEPT;
/* `done` runs once, unless this returns false. */
RDMARPC_API bool rdmarpc_call_start(rdmarpc_call* call, rdmarpc_callback* done, void* context,
                                    rdmarpc_error* error) RDMARPC_NOEXCEPT;
RDMARPC_API void rdmarpc_call_destroy(rdmarpc_call* call) RDMARPC_NOEXCEPT;

RDMARPC_API rdmarpc_decoder* rdmarpc_reply_results(rdmarpc_reply* reply) RDMARPC_NOEXCEPT;
RDMARPC_API size_t rdmarpc_reply_address(const rdmarpc_reply* reply) RDMARPC_NOEXCEPT;
/* Reads the next result, for which the call gave memory. Returns its size. */
RDMARPC_API size_t rdmarpc_reply_get_bulk(rdmarpc_reply* reply) RDMARPC_NOEXCEPT;
/* Why rdmarpc_decoder_ok() is false for these results. */
RDMARPC_API void rdmarpc_reply_decoding_error(const rdmarpc_reply* reply,
                                              rdmarpc_error* error) RDMARPC_NOEXCEPT;
RDMARPC_API void rdmarpc_reply_destroy(rdmarpc_reply* reply) RDMARPC_NOEXCEPT;

/* A failure makes the call fail, or the reply SYSTEM_ERR. Bulk data is not copied. */
RDMARPC_API void rdmarpc_put_u32(rdmarpc_encoder* out, uint32_t value) RDMARPC_NOEXCEPT;
RDMARPC_API void rdmarpc_put_u64(rdmarpc_encoder* out, uint64_t value) RDMARPC_NOEXCEPT;
RDMARPC_API void rdmarpc_put_fixed(rdmarpc_encoder* out, const void* data,
                                   size_t size) RDMARPC_NOEXCEPT;
RDMARPC_API void rdmarpc_put_opaque(rdmarpc_encoder* out, const void* data,
                                    size_t size) RDMARPC_NOEXCEPT;
RDMARPC_API void rdmarpc_put_bulk(rdmarpc_encoder* out, const struct iovec* pieces,
                                  size_t count) RDMARPC_NOEXCEPT;

/* A failure is sticky and yields zeros. The pointers are into the message. */
RDMARPC_API bool rdmarpc_decoder_ok(const rdmarpc_decoder* in) RDMARPC_NOEXCEPT;
RDMARPC_API uint32_t rdmarpc_get_u32(rdmarpc_decoder* in) RDMARPC_NOEXCEPT;
RDMARPC_API uint64_t rdmarpc_get_u64(rdmarpc_decoder* in) RDMARPC_NOEXCEPT;
RDMARPC_API const void* rdmarpc_get_fixed(rdmarpc_decoder* in, size_t size) RDMARPC_NOEXCEPT;
RDMARPC_API const void* rdmarpc_get_opaque(rdmarpc_decoder* in, size_t limit,
                                           size_t* size) RDMARPC_NOEXCEPT;

/* `options` may be NULL. */
RDMARPC_API rdmarpc_server* rdmarpc_server_create(const rdmarpc_server_options* options,
                                                  rdmarpc_error* error) RDMARPC_NOEXCEPT;
RDMARPC_API bool rdmarpc_server_add(rdmarpc_server* server, uint32_t program, uint32_t version,
                                    uint32_t procedure, rdmarpc_handler* handler, void* context,
                                    rdmarpc_run_on place, rdmarpc_error* error) RDMARPC_NOEXCEPT;
/* Returns the URL that it listens on, which lasts as long as the server. */
RDMARPC_API const char* rdmarpc_server_listen(rdmarpc_server* server, const char* url,
                                              rdmarpc_error* error) RDMARPC_NOEXCEPT;
RDMARPC_API rdmarpc_registration* rdmarpc_server_register(rdmarpc_server* server, void* memory,
                                                          size_t size) RDMARPC_NOEXCEPT;
RDMARPC_API void rdmarpc_server_stop(rdmarpc_server* server, uint32_t grace_ms) RDMARPC_NOEXCEPT;
RDMARPC_API void rdmarpc_server_destroy(rdmarpc_server* server) RDMARPC_NOEXCEPT;

RDMARPC_API rdmarpc_decoder* rdmarpc_request_args(rdmarpc_request* request) RDMARPC_NOEXCEPT;
RDMARPC_API rdmarpc_encoder* rdmarpc_request_results(rdmarpc_request* request) RDMARPC_NOEXCEPT;
RDMARPC_API const struct sockaddr* rdmarpc_request_peer(rdmarpc_request* request) RDMARPC_NOEXCEPT;
/* False for AUTH_NONE. What `auth` points to lasts until the request is answered. */
RDMARPC_API bool rdmarpc_request_auth_sys(rdmarpc_request* request,
                                          rdmarpc_auth_sys* auth) RDMARPC_NOEXCEPT;
/* For bulk results: it lasts until the reply has gone, and is not zeroed. NULL on failure. */
RDMARPC_API void* rdmarpc_request_allocate(rdmarpc_request* request, size_t size) RDMARPC_NOEXCEPT;
RDMARPC_API void rdmarpc_request_on_release(rdmarpc_request* request, void (*action)(void*),
                                            void* context) RDMARPC_NOEXCEPT;
/* Whether the call's connection has closed. */
RDMARPC_API bool rdmarpc_request_caller_is_gone(rdmarpc_request* request) RDMARPC_NOEXCEPT;
/* `action` runs on the connection's thread if that closes before the request is answered; an answer
 * from another thread may cross it. False, and nothing runs, if the caller has already gone. */
RDMARPC_API bool rdmarpc_request_on_caller_gone(rdmarpc_request* request, void (*action)(void*),
                                                void* context) RDMARPC_NOEXCEPT;
/* Each of these two ends the handle. RDMARPC_AUTH_ERROR is sent as AUTH_TOOWEAK. The version
 * mismatches are the library's to send: from here they would name no versions. */
RDMARPC_API void rdmarpc_request_reply(rdmarpc_request* request) RDMARPC_NOEXCEPT;
RDMARPC_API void rdmarpc_request_reject(rdmarpc_request* request,
                                        rdmarpc_status status) RDMARPC_NOEXCEPT;

/* Calls from a server to its client. A client that has handlers is made by this function, and
 * `reverse_credits` is at least 1. */
RDMARPC_API rdmarpc_client* rdmarpc_client_connect_both_ways(const char* url,
                                                             const rdmarpc_client_options* options,
                                                             uint32_t reverse_credits,
                                                             rdmarpc_error* error) RDMARPC_NOEXCEPT;
RDMARPC_API bool rdmarpc_client_add(rdmarpc_client* client, uint32_t program, uint32_t version,
                                    uint32_t procedure, rdmarpc_handler* handler, void* context,
                                    rdmarpc_run_on place, rdmarpc_error* error) RDMARPC_NOEXCEPT;
RDMARPC_API bool rdmarpc_client_on_connection_lost(rdmarpc_client* client, void (*action)(void*),
                                                   void* context,
                                                   rdmarpc_error* error) RDMARPC_NOEXCEPT;
/* Each result is a handle of its own, which may outlive the request and the server. */
RDMARPC_API rdmarpc_caller* rdmarpc_request_caller(rdmarpc_request* request,
                                                   rdmarpc_error* error) RDMARPC_NOEXCEPT;
RDMARPC_API void rdmarpc_caller_destroy(rdmarpc_caller* caller) RDMARPC_NOEXCEPT;
/* Like rdmarpc_call_create. Keep `caller` until the call's handle has ended. */
RDMARPC_API rdmarpc_call* rdmarpc_caller_call_create(rdmarpc_caller* caller, uint32_t program,
                                                     uint32_t version,
                                                     uint32_t procedure) RDMARPC_NOEXCEPT;
RDMARPC_API uint64_t rdmarpc_caller_connection_id(const rdmarpc_caller* caller) RDMARPC_NOEXCEPT;
RDMARPC_API bool rdmarpc_caller_is_gone(const rdmarpc_caller* caller) RDMARPC_NOEXCEPT;
/* `action` runs once, even if the handle is destroyed first, unless this returns false. */
RDMARPC_API bool rdmarpc_caller_on_gone(rdmarpc_caller* caller, void (*action)(void*),
                                        void* context) RDMARPC_NOEXCEPT;
/* clang-format on */

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*) */

#endif
