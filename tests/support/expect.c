#include "tests/support/expect.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *failure_complaint(lw_status found, const lw_error *error, lw_status status, const char *text) {
    static char complaint[640];
    if (found == status && strstr(error->message, text))
        return NULL;
    snprintf(complaint, sizeof complaint, "wanted status %d and \"%s\", but got status %d and \"%s\"",
             (int)status, text, (int)found, found == LW_OK ? "" : error->message);
    return complaint;
}

const char *refusal_complaint(const lw_context *context, const void *command, size_t command_bytes,
                              const void *output, size_t output_bytes, lw_status status, const char *text) {
    void *before = malloc(output_bytes + 1);
    if (!before)
        return "out of memory";
    if (output_bytes)
        memcpy(before, output, output_bytes);
    lw_error error = {""};
    const lw_status found = lw_execute(context, command, command_bytes, &error);
    const char *complaint = failure_complaint(found, &error, status, text);
    if (!complaint && lw_execute(context, command, command_bytes, NULL) != status)
        complaint = "the status differs without an lw_error";
    if (!complaint && output_bytes && memcmp(before, output, output_bytes) != 0)
        complaint = "the command was refused, but its output changed";
    free(before);
    return complaint;
}

void expect_no_complaint(const char *complaint, const char *file, int line) {
    if (complaint)
        cr_expect_fail("%s:%d: %s", file, line, complaint);
}
