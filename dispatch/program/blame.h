#ifndef LW_DISPATCH_PROGRAM_BLAME_H
#define LW_DISPATCH_PROGRAM_BLAME_H

#include "abi/base/report.h"

#include <string.h>

/* Puts a failed command's number before its message. It works in place, since firmware has little stack. */
static inline lw_status lw_blame_command(lw_status status, uint32_t index, lw_error *error) {
    if (status != LW_OK && error) {
        char prefix[32];
        const size_t length = lw_format(prefix, sizeof prefix, "program: command %u: ", (unsigned)index);
        memmove(error->message + length, error->message, sizeof error->message - length);
        memcpy(error->message, prefix, length);
        error->message[sizeof error->message - 1] = 0;
    }
    return status;
}

#endif
