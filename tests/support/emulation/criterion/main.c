/* Runs each test in a process of its own. An argument, or CRITERION_TEST_PATTERN, is a pattern for the
 * tests' "suite/name", or on Windows one whole name. */
#include "tests/support/emulation/criterion/criterion.h"

#include <stdarg.h>
#include <string.h>
#include <unistd.h>
#ifndef _WIN32
#include <fnmatch.h>
#include <sys/wait.h>
#endif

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

#ifdef _WIN32
static bool matches(const char *pattern, const char *name) {
    return strcmp(pattern, name) == 0;
}

/* Without fork, the program starts itself for one test. */
static bool passes(size_t test, int argc, char **argv) {
    if (argc == 1)
        return _spawnl(_P_WAIT, argv[0], "test", tests[test].name, NULL) == 0;
    tests[test].body();
    _exit(failed);
}
#else
static bool matches(const char *pattern, const char *name) {
    return fnmatch(pattern, name, FNM_EXTMATCH) == 0;
}

static bool passes(size_t test, int argc, char **argv) {
    (void)argc, (void)argv;
    const pid_t child = fork();
    if (child == 0) {
        tests[test].body();
        _exit(failed);
    }
    int status;
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}
#endif

int main(int argc, char **argv) {
    const char *pattern = argc > 1 ? argv[1] : getenv("CRITERION_TEST_PATTERN");
    size_t run = 0, failures = 0;
    for (size_t i = 0; i < test_count; i++) {
        if (pattern && !matches(pattern, tests[i].name))
            continue;
        run++;
        if (!passes(i, argc, argv)) {
            fprintf(stderr, "FAILED %s\n", tests[i].name);
            failures++;
        }
    }
    fprintf(stderr, "%zu tests, %zu failed\n", run, failures);
    return failures || !run;
}
