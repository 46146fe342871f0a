/* Criterion assertions about calls. */
#ifndef LW_TESTS_EXPECT_H
#define LW_TESTS_EXPECT_H

#include <lanewise/lanewise.h>

#include <criterion/criterion.h>
#include <stdbool.h>

/* Runs a command, given as a struct, and stops the test with the library's message if it fails. */
#define ASSERT_RUNS(context, command)                                                                        \
    do {                                                                                                     \
        lw_error error_;                                                                                     \
        if (lw_execute((context), &(command), sizeof(command), &error_) != LW_OK)                            \
            cr_assert_fail("%s", error_.message);                                                            \
    } while (0)

/* Expects lw_execute to give `status` and a message that contains `text`, to give the same status without an
 * lw_error, and to leave the bytes at `output` as they are. */
#define EXPECT_REFUSED(context, command, output, output_bytes, status, text)                                 \
    EXPECT_NO_COMPLAINT(refusal_complaint((context), &(command), sizeof(command), (output), (output_bytes),  \
                                          (status), (text)))

/* The same, for any call that has already filled an lw_error. */
#define EXPECT_FAILURE(found, error, status, text)                                                           \
    EXPECT_NO_COMPLAINT(failure_complaint((found), &(error), (status), (text)))

#define EXPECT_NO_COMPLAINT(check) expect_no_complaint((check), __FILE__, __LINE__)

/* Each gives NULL, or what is wrong in a buffer that the next call reuses. */
const char *failure_complaint(lw_status found, const lw_error *error, lw_status status, const char *text);
const char *refusal_complaint(const lw_context *context, const void *command, size_t command_bytes,
                              const void *output, size_t output_bytes, lw_status status, const char *text);

/* Criterion's macros are slow to compile, and each one that passes is a message to another process. */
void expect_no_complaint(const char *complaint, const char *file, int line);

#endif
