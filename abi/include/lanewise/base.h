/* The version, statuses and errors. */
#ifndef LANEWISE_BASE_H
#define LANEWISE_BASE_H

#include <stddef.h>
#include <stdint.h>

/* Of these headers; lw_query_machine gives the library's. docs/reference/versions.md has the rule. */
#define LW_VERSION_MAJOR 1
#define LW_VERSION_MINOR 1
#define LW_VERSION_PATCH 0

/* Marks the library's functions. It is for these headers only. On Windows, the DLL exports them by a list. */
#if defined(__cplusplus) && defined(__GNUC__) && !defined(_WIN32)
#define LW_API extern "C" __attribute__((visibility("default")))
#elif defined(__cplusplus)
#define LW_API extern "C"
#elif defined(__GNUC__) && !defined(_WIN32)
#define LW_API extern __attribute__((visibility("default")))
#else
#define LW_API extern
#endif

/* Later releases may add statuses: treat every value but LW_OK as a failure. */
typedef int32_t lw_status;
enum {
    LW_OK = 0,
    LW_INVALID = 1,     /* The input breaks a rule of the ABI. */
    LW_UNSUPPORTED = 2, /* It may be well formed, but this build, a limit or the policy rules it out. */
    LW_NO_MEMORY = 3    /* The scratch, the budget or a buffer is too small, or allocation failed. */
};

/* A call that fails sets the message, a terminated string, and writes nothing else. Every function
 * accepts NULL in place of an error. */
typedef struct lw_error {
    char message[256];
} lw_error;

#endif
