/* Statuses, errors and the macros that every other header uses. */
#ifndef LANEWISE_BASE_H
#define LANEWISE_BASE_H

#include <stddef.h>
#include <stdint.h>

#define LW_VERSION_MAJOR 0
#define LW_VERSION_MINOR 1
#define LW_VERSION_PATCH 0

#if defined(__GNUC__)
#define LW_VISIBLE __attribute__((visibility("default")))
#else
#define LW_VISIBLE
#endif

#ifdef __cplusplus
#define LW_API extern "C" LW_VISIBLE
#else
#define LW_API extern LW_VISIBLE
#endif

/* Static assertions in a form that C99 and C++ both take. */
#define LW_ASSERT_SIZE(type, bytes) typedef char type##_size_check[sizeof(type) == (bytes) ? 1 : -1]
#define LW_ASSERT_OFFSET(type, field, offset)                                                                \
    typedef char type##_##field##_offset_check[offsetof(type, field) == (offset) ? 1 : -1]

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

LW_ASSERT_SIZE(lw_error, 256);

#endif
