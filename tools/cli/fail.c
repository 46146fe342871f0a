/* Messages, and the ways out. */
#include "io/files.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* File names and headers are shown, and must not steer the terminal or break the line. */
static void put_text(const char *text, FILE *stream) {
    for (; *text; text++)
        fputc((unsigned char)*text < ' ' || *text == 0x7f ? '?' : *text, stream);
}

void print_text(const char *text) {
    put_text(text, stdout);
}

static void report(const char *format, va_list *values) {
    char message[8192];
    vsnprintf(message, sizeof message, format, *values);
    fflush(stdout);
    clear_progress();
    fputs("lanewise: ", stderr);
    put_text(message, stderr);
    fputc('\n', stderr);
}

#define REPORT(format)                                                                                       \
    do {                                                                                                     \
        va_list values;                                                                                      \
        va_start(values, format);                                                                            \
        report(format, &values);                                                                             \
        va_end(values);                                                                                      \
    } while (0)

static bool notes_are_off;

void keep_notes_out_of(const char *output) {
    notes_are_off |= shares_stream(output, STDERR_FILENO) && !isatty(STDERR_FILENO);
}

void note(const char *format, ...) {
    if (!notes_are_off)
        REPORT(format);
}

void fail(const char *format, ...) {
    REPORT(format);
    exit(1);
}

void fail_usage(const char *format, ...) {
    REPORT(format);
    exit(2);
}

void cannot_write(const char *path, const char *cause) {
    fail("cannot write %s: %s", path, cause);
}

lw_error last_error;

void check(lw_status status, const char *about) {
    if (status != LW_OK)
        fail("%s%s%s", about ? about : "", about ? ": " : "", last_error.message);
}

void *allocate(uint64_t bytes) {
    void *memory = bytes < SIZE_MAX ? calloc(bytes ? (size_t)bytes : 1, 1) : NULL;
    if (!memory)
        fail("there is no memory for %llu bytes", (unsigned long long)bytes);
    return memory;
}
