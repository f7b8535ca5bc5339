/* The bridge for code that was written for libtirpc and rpcgen. */
#ifndef RDMARPC_TIRPC_H
#define RDMARPC_TIRPC_H

#include <rpc/rpc.h>

#include <rdmarpc/rdmarpc.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Stands in for clnt_create(). On failure it returns NULL and sets rpc_createerr. Beside the usual
 * settings, the URL takes max_reply, the largest results in bytes (default: 1 MiB and 4 KiB).
 *
 * Threads: several may share the handle, and their calls take turns. */
RDMARPC_API CLIENT* rdmarpc_clnt_create(const char* url, rpcprog_t program,
                                        rpcvers_t version) RDMARPC_NOEXCEPT;

/* Why this thread's last rdmarpc_clnt_create() that failed did so, in words. It lasts until the
 * next such failure. */
RDMARPC_API const char* rdmarpc_clnt_create_error(void) RDMARPC_NOEXCEPT; /* NOLINT(modernize-*) */

/* Stands in for svc_register(): `dispatch` serves every listener of the server.
 *
 * Threads: all such functions run on one thread of the server's, in order of arrival, and never
 * two at once in the process. */
RDMARPC_API bool rdmarpc_svc_register(rdmarpc_server* server, rpcprog_t program, rpcvers_t version,
                                      void (*dispatch)(struct svc_req*, SVCXPRT*),
                                      rdmarpc_error* error) RDMARPC_NOEXCEPT;

#ifdef __cplusplus
}

namespace rdmarpc {

class Server;

/// The same for a C++ server. It throws as Server::add() does.
RDMARPC_API void add_dispatch(Server& server, rpcprog_t program, rpcvers_t version,
                              void (*dispatch)(svc_req*, SVCXPRT*));

}  // namespace rdmarpc
#endif

#endif
