/* The part of Criterion's interface that the tests use, for targets that have no package of it. */
#ifndef LW_TESTS_EMULATION_CRITERION_H
#define LW_TESTS_EMULATION_CRITERION_H

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void plain_add_test(const char *name, void (*body)(void));
/* Fails the test, and if `fatal` ends it. */
void plain_fail(bool fatal, const char *file, int line, const char *condition, const char *format, ...);

/* A file has at most one suite with these. */
typedef struct plain_suite {
    void (*init)(void), (*fini)(void);
} plain_suite;
static plain_suite plain_hooks __attribute__((unused));

#define TestSuite(suite, ...) static plain_suite plain_hooks = {__VA_ARGS__}

#define Test(suite, name)                                                                                    \
    static void suite##_##name##_body(void);                                                                 \
    static void suite##_##name##_run(void) {                                                                 \
        if (plain_hooks.init)                                                                                \
            plain_hooks.init();                                                                              \
        suite##_##name##_body();                                                                             \
        if (plain_hooks.fini)                                                                                \
            plain_hooks.fini();                                                                              \
    }                                                                                                        \
    __attribute__((constructor)) static void suite##_##name##_add(void) {                                    \
        plain_add_test(#suite "/" #name, suite##_##name##_run);                                              \
    }                                                                                                        \
    static void suite##_##name##_body(void)

#define PLAIN_CHECK(fatal, condition, ...)                                                                   \
    do {                                                                                                     \
        if (!(condition)) {                                                                                  \
            plain_fail(fatal, __FILE__, __LINE__, #condition, "" __VA_ARGS__);                               \
            if (fatal)                                                                                       \
                __builtin_unreachable();                                                                     \
        }                                                                                                    \
    } while (0)

#define cr_assert(condition, ...) PLAIN_CHECK(true, condition, __VA_ARGS__)
#define cr_expect(condition, ...) PLAIN_CHECK(false, condition, __VA_ARGS__)
#define cr_assert_fail(...) cr_assert(false, __VA_ARGS__)
#define cr_assert_eq(a, b, ...) cr_assert((a) == (b), __VA_ARGS__)
#define cr_assert_neq(a, b, ...) cr_assert((a) != (b), __VA_ARGS__)
#define cr_assert_null(a, ...) cr_assert((a) == NULL, __VA_ARGS__)
#define cr_assert_not_null(a, ...) cr_assert((a) != NULL, __VA_ARGS__)
#define cr_assert_str_eq(a, b, ...) cr_assert(strcmp(a, b) == 0, __VA_ARGS__)
#define cr_assert_str_empty(a, ...) cr_assert_str_eq(a, "", __VA_ARGS__)
#define cr_assert_arr_eq(a, b, bytes, ...) cr_assert(memcmp(a, b, bytes) == 0, __VA_ARGS__)
#define cr_expect_fail(...) cr_expect(false, __VA_ARGS__)
#define cr_expect_eq(a, b, ...) cr_expect((a) == (b), __VA_ARGS__)
#define cr_expect_neq(a, b, ...) cr_expect((a) != (b), __VA_ARGS__)
#define cr_expect_geq(a, b, ...) cr_expect((a) >= (b), __VA_ARGS__)
#define cr_expect_not(condition, ...) cr_expect(!(condition), __VA_ARGS__)
#define cr_expect_null(a, ...) cr_expect((a) == NULL, __VA_ARGS__)
#define cr_expect_not_null(a, ...) cr_expect((a) != NULL, __VA_ARGS__)
#define cr_expect_str_eq(a, b, ...) cr_expect(strcmp(a, b) == 0, __VA_ARGS__)
#define cr_expect_str_empty(a, ...) cr_expect_str_eq(a, "", __VA_ARGS__)
#define cr_expect_arr_eq(a, b, bytes, ...) cr_expect(memcmp(a, b, bytes) == 0, __VA_ARGS__)
#define cr_log_error(...) (fprintf(stderr, __VA_ARGS__), fputc('\n', stderr))
#define cr_log_info(...) ((void)snprintf(NULL, 0, __VA_ARGS__))

#endif
