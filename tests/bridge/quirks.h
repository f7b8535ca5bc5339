/* A program with a hand-written dispatch function, for what rpcgen's own does not reach. */
#pragma once

enum { QUIRKS = 0x20000300 };
enum { WEAK_AUTH = 1, BAD_CREDENTIALS, SYSTEM_ERROR, OTHER_VERSION, WHO, SLOW, SILENT, DIE };

#define ROUTINE(name) ((xdrproc_t)(void (*)(void))(name))
