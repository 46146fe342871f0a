/* Runs each test in a process of its own. An argument is a pattern for the tests' "suite/name". */
#include "tests/support/emulation/criterion/criterion.h"

#include <fnmatch.h>
#include <stdarg.h>
#include <sys/wait.h>
#include <unistd.h>

static struct {
    const char *name;
    void (*body)(void);
} tests[1024];
static size_t test_count;
static bool failed;

void plain_add_test(const char *name, void (*body)(void)) {
    if (test_count == sizeof tests / sizeof *tests)
        abort();
    tests[test_count].name = name;
    tests[test_count++].body = body;
}

void plain_fail(bool fatal, const char *file, int line, const char *condition, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "%s:%d: not %s: ", file, line, condition);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    failed = true;
    if (fatal)
        _exit(1);
}

static bool passes(void (*body)(void)) {
    const pid_t child = fork();
    if (child == 0) {
        body();
        _exit(failed);
    }
    int status;
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

int main(int argc, char **argv) {
    size_t run = 0, failures = 0;
    for (size_t i = 0; i < test_count; i++) {
        if (argc > 1 && fnmatch(argv[1], tests[i].name, FNM_EXTMATCH) != 0)
            continue;
        run++;
        if (!passes(tests[i].body)) {
            fprintf(stderr, "FAILED %s\n", tests[i].name);
            failures++;
        }
    }
    fprintf(stderr, "%zu tests, %zu failed\n", run, failures);
    return failures || !run;
}
