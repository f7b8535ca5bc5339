#pragma once

/* Marks what the shared library exports. */
#define RDMARPC_API __attribute__((visibility("default")))
