/* The formatter behind the messages. */
#include "abi/base/report.h"
#include "tests/support/expect.h"
#include "tests/support/guard.h"
#include "tests/support/random.h"

#include <float.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define EVERY_CONVERSION                                                                                     \
    "%s|%c|%d|%d|%u|%x|%lld|%llu|%llx|%zu", "100%s", 'c', INT_MIN, 0, UINT_MAX, 0xabcU, LLONG_MIN,           \
        ULLONG_MAX, 1ULL << 63, SIZE_MAX

Test(format, matches_snprintf_and_is_cut_to_any_capacity) {
    char wanted[200];
    const size_t length = (size_t)snprintf(wanted, sizeof wanted, EVERY_CONVERSION);
    guard_pool pool = {0};
    for (size_t capacity = 0; capacity <= length + 2; capacity++) {
        char *text = guard_alloc(&pool, capacity, GUARD_END);
        const size_t kept = capacity > length ? length : capacity - (capacity > 0);
        cr_assert_eq(lw_format(text, capacity, EVERY_CONVERSION), kept);
        cr_assert(capacity == 0 || (strlen(text) == kept && memcmp(text, wanted, kept) == 0), "%s", text);
    }
    guard_release(&pool);
}

Test(format, reals) {
    const struct {
        double value;
        const char *text;
    } table[] = {{0, "0"},
                 {-1.5, "-1.5"},
                 {100, "100"},
                 {0.1F, "0.1"},
                 {0.0001, "0.0001"},
                 {0.00001, "1e-5"},
                 {9999999, "9999999"},
                 {9999999.6, "1e7"},
                 {0.99999999, "1"},
                 {FLT_MAX, "3.402823e38"},
                 {-INFINITY, "-inf"},
                 {NAN, "nan"},
                 {DBL_MAX, "1.797693e308"},
                 {0x1p-1074, "4.940656e-324"}};
    char text[32];
    for (size_t i = 0; i < sizeof table / sizeof *table; i++) {
        lw_format(text, sizeof text, "%g", table[i].value);
        cr_expect_str_eq(text, table[i].text);
    }
    FOR_EACH_SEED (seed, 10000) {
        rng random = {seed};
        const double digits = (double)rng_between(&random, 1, 1 << 24);
        const double value = ldexp(digits, (int)rng_between(&random, -149, 100));
        lw_format(text, sizeof text, "%g", value);
        if (!(fabs(strtod(text, NULL) / value - 1) < 6e-7))
            cr_assert_fail("%.9g is shown as %s", value, text);
    }
}

Test(format, a_long_message_is_cut_and_terminated) {
    guard_pool pool = {0};
    const lw_report report = {guard_alloc(&pool, sizeof(lw_error), GUARD_END), "subject"};
    char text[400] = {0};
    memset(text, 'x', sizeof text - 1);
    cr_expect_eq(LW_REFUSE(&report, "%s%d", text, 1), LW_INVALID);
    cr_expect_eq(strlen(report.error->message), 255);
    cr_expect_arr_eq(report.error->message, "subject: xx", 11);
    guard_release(&pool);
}
