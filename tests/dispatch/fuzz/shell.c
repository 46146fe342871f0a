#include "tests/dispatch/fuzz/shell.h"

#include <setjmp.h>
#include <stdio.h>

static jmp_buf way_out;
static source current;
static bool running;
static void *held[64]; /* What a program that exits leaves to the system. */

static void *replace(const void *old, void *new) {
    for (size_t i = 0; running && i < LENGTH(held); i++) {
        if (held[i] == old) {
            held[i] = new;
            break;
        }
    }
    return new;
}

/* NOLINTBEGIN(*-reserved-identifier, cert-dcl*): the linker's --wrap sets these names. */
void *__real_calloc(size_t count, size_t bytes);
void *__real_realloc(void *memory, size_t bytes);
void __real_free(void *memory);
_Noreturn void __real_exit(int status);

void *__wrap_calloc(size_t count, size_t bytes) {
    return replace(NULL, __real_calloc(count, bytes));
}

void *__wrap_realloc(void *memory, size_t bytes) {
    return replace(memory, __real_realloc(memory, bytes));
}

void __wrap_free(void *memory) {
    replace(memory, NULL);
    __real_free(memory);
}

void __wrap_exit(int status) {
    if (!running)
        __real_exit(status);
    REQUIRE(status == 1);
    longjmp(way_out, 1);
}

input_file __wrap_open_input(const char *path) {
    input_file file = {path, __wrap_realloc(NULL, current.left), current.left, false};
    take_bytes(&current, file.data, file.bytes);
    return file;
}
/* NOLINTEND(*-reserved-identifier, cert-dcl*) */

static bool returns(void (*body)(void)) {
    if (setjmp(way_out))
        return false;
    body();
    return true;
}

bool run_on_file(void (*body)(void), source file, source *printed) {
    FILE *const real_out = stdout, *const real_err = stderr;
    char *out, *err;
    size_t out_bytes, err_bytes;
    stdout = open_memstream(&out, &out_bytes);
    stderr = open_memstream(&err, &err_bytes);
    current = file;
    running = true;
    const bool returned = returns(body);
    running = false;
    fclose(stdout);
    fclose(stderr);
    stdout = real_out;
    stderr = real_err;
    snprintf(error.message, sizeof error.message, "%s", err);
    REQUIRE(returned || (strncmp(err, "lanewise: ", 10) == 0 && err[err_bytes - 1] == '\n'));
    for (size_t i = 0; i < err_bytes; i++)
        REQUIRE((unsigned char)err[i] >= ' ' || err[i] == '\n');
    for (size_t i = 0; i < LENGTH(held); i++) {
        REQUIRE(!returned || !held[i]);
        free(held[i]);
        held[i] = NULL;
    }
    if (printed)
        *printed = (source){copy_of(out, out_bytes), out_bytes};
    free(out);
    free(err);
    return returned;
}
