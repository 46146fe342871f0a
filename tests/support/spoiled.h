/* For tests that spoil a good command one thing at a time. The file defines the command `c`, its `context`,
 * all the memory that it addresses as `data`, and start_over(), which makes them good again. */
#ifndef LW_TESTS_SPOILED_H
#define LW_TESTS_SPOILED_H

#include "tests/support/expect.h"

/* Runs the statements, and expects the command to fail and to leave `data` as it was. */
#define CHECKED(status, text, ...)                                                                           \
    do {                                                                                                     \
        start_over();                                                                                        \
        __VA_ARGS__;                                                                                         \
        EXPECT_REFUSED(&context, c, &data, sizeof data, status, text);                                       \
    } while (0)
#define REFUSED(...) CHECKED(LW_INVALID, __VA_ARGS__)

#endif
