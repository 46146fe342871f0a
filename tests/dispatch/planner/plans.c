/* The planner against a byte-by-byte simulation and exhaustive search, and the checker against bad plans. */
#include "tests/support/expect.h"
#include "tests/support/random.h"

#include <stdlib.h>
#include <string.h>

enum { MOST = 60, TIMES = 24, ARENAS = 2 };

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define BUFFER(from, to, bytes, ...) {.lower = (from), .upper = (to), .size = (bytes), __VA_ARGS__}

static lw_arena plan(lw_buffer *buffers, size_t count) {
    lw_arena arena = {0};
    lw_error error;
    if (lw_plan_arenas(buffers, count, &arena, 1, &error) != LW_OK)
        cr_assert_fail("%s", error.message);
    return arena;
}

static size_t root_of(const lw_buffer *buffers, size_t index) {
    while (buffers[index].alias_of)
        index = buffers[index].alias_of - 1;
    return index;
}

static size_t draw_problem(rng *random, lw_buffer *buffers) {
    const size_t count = (size_t)rng_between(random, 0, MOST);
    const bool plain = rng_chance(random, 30);
    for (size_t i = 0; i < count; i++) {
        const int64_t lower = rng_between(random, 0, TIMES - 8);
        buffers[i] =
            (lw_buffer)BUFFER(lower, lower + rng_between(random, 0, 8), (uint64_t)rng_between(random, 0, 40));
        if (plain)
            continue;
        buffers[i].alignment = (uint32_t)RNG_PICK(random, 0, 1, 4, 16);
        buffers[i].arena = rng_chance(random, 20);
        if (i && rng_chance(random, 15)) {
            buffers[i].alias_of = (uint32_t)rng_between(random, 1, (int64_t)i);
            buffers[i].arena = buffers[buffers[i].alias_of - 1].arena;
        } else if (rng_chance(random, 8)) {
            buffers[i].flags = LW_BUFFER_FIXED;
            buffers[i].offset = (uint64_t)rng_between(random, 0, 200);
        }
    }
    return count;
}

/* At every moment, each buffer that is alive marks its bytes with its root. */
static bool is_sound(const lw_buffer *given, const lw_buffer *buffers, size_t count, const lw_arena *arenas) {
    for (int64_t time = 0; time < TIMES; time++) {
        uint8_t owners[ARENAS][4096] = {0};
        for (size_t i = 0; i < count; i++) {
            const lw_buffer *buffer = &buffers[i];
            const size_t root = root_of(buffers, i);
            const bool fixed = buffers[root].flags;
            if (buffer->offset + buffer->size > arenas[buffer->arena].bytes ||
                arenas[buffer->arena].bytes > 4096 ||
                buffer->offset != (fixed ? given : buffers)[root].offset ||
                (!fixed && buffer->alignment && buffer->offset % buffer->alignment))
                return false;
            for (size_t byte = 0; buffer->lower <= time && time < buffer->upper && byte < buffer->size;
                 byte++) {
                uint8_t *owner = &owners[buffer->arena][buffer->offset + byte];
                if (*owner && *owner != root + 1 && !(fixed && buffers[*owner - 1].flags))
                    return false;
                *owner = (uint8_t)(root + 1);
            }
        }
    }
    return true;
}

Test(planner, random_plans_are_sound_and_repeat) {
    FOR_EACH_SEED (seed, 400) {
        rng random = {seed};
        lw_buffer given[MOST] = {0}, first[MOST], second[MOST];
        lw_arena arenas[ARENAS] = {{.effort = 1}, {.effort = 1}};
        lw_error error = {""};
        const size_t count = draw_problem(&random, given);
        memcpy(first, given, sizeof given);
        memcpy(second, given, sizeof given);
        if (lw_plan_arenas(first, count, arenas, ARENAS, &error) != LW_OK ||
            !is_sound(given, first, count, arenas) ||
            lw_plan_arenas(second, count, arenas, ARENAS, &error) != LW_OK ||
            memcmp(first, second, sizeof first) != 0 || arenas[0].lower_bound > arenas[0].bytes)
            cr_assert_fail("seed %llu: %s", (unsigned long long)seed, error.message);
    }
}

/* Some order of dropping the buffers onto each other gives a best plan. */
// NOLINTNEXTLINE(misc-no-recursion)
static uint64_t best_by_trial(lw_buffer *buffers, size_t count, unsigned placed, uint64_t top) {
    uint64_t best = placed + 1 == 1U << count ? top : UINT64_MAX;
    for (size_t i = 0; i < count; i++) {
        lw_buffer *next = &buffers[i];
        if (placed >> i & 1)
            continue;
        next->offset = 0;
        for (const lw_buffer *other = buffers; other < buffers + count; other++)
            if ((placed >> (other - buffers) & 1) && other->lower < next->upper &&
                next->lower < other->upper && other->offset + other->size > next->offset)
                next->offset = other->offset + other->size;
        const uint64_t end = next->offset + next->size;
        const uint64_t found = best_by_trial(buffers, count, placed | 1U << i, end > top ? end : top);
        best = found < best ? found : best;
    }
    return best;
}

Test(planner, small_plans_are_the_best) {
    FOR_EACH_SEED (seed, 300) {
        rng random = {seed};
        lw_buffer buffers[7];
        for (size_t i = 0; i < COUNT_OF(buffers); i++) {
            const int64_t lower = rng_between(&random, 0, 5);
            buffers[i] = (lw_buffer)BUFFER(lower, lower + rng_between(&random, 1, 3),
                                           (uint64_t)rng_between(&random, 1, 9));
        }
        const lw_arena arena = plan(buffers, COUNT_OF(buffers));
        if (arena.bytes != best_by_trial(buffers, COUNT_OF(buffers), 0, 0))
            cr_assert_fail("seed %llu", (unsigned long long)seed);
    }
}

/* A rectangle is cut into pieces, so a plan without a gap exists. */
Test(planner, puts_a_cut_rectangle_together) {
    enum { PIECES = 120, SIDE = 1 << 16 };
    FOR_EACH_SEED (seed, 10) {
        rng random = {seed};
        lw_buffer pieces[PIECES] = {BUFFER(0, SIDE, SIDE)};
        for (size_t count = 1; count < PIECES; count++) {
            lw_buffer *cut = &pieces[rng_between(&random, 0, (int64_t)count - 1)];
            pieces[count] = *cut;
            if (rng_chance(&random, 50)) {
                pieces[count].lower = cut->upper = rng_between(&random, cut->lower, cut->upper);
            } else {
                pieces[count].size = (uint64_t)rng_between(&random, 0, (int64_t)cut->size);
                cut->size -= pieces[count].size;
            }
        }
        const lw_arena arena = plan(pieces, PIECES);
        cr_assert(arena.lower_bound == SIDE && arena.bytes <= SIDE + SIDE / 50, "seed %llu: %llu",
                  (unsigned long long)seed, (unsigned long long)arena.bytes);
    }
}

Test(planner, aliases_merge_lifetimes_and_fixed_buffers_may_overlap) {
    lw_buffer aliased[] = {BUFFER(0, 1, 10), BUFFER(2, 3, 5), BUFFER(4, 5, 30, .alias_of = 1)};
    cr_expect_eq(plan(aliased, 3).bytes, 35);
    lw_buffer fixed[] = {BUFFER(0, 4, 50, .offset = 21, .flags = LW_BUFFER_FIXED, .alignment = 16),
                         BUFFER(0, 4, 50, .offset = 40, .flags = LW_BUFFER_FIXED), BUFFER(1, 2, 21),
                         BUFFER(1, 2, 8, .alignment = 32)};
    const lw_arena arena = plan(fixed, 4);
    cr_expect(fixed[0].offset == 21 && fixed[1].offset == 40 && arena.bytes == 104 && arena.alignment == 32);
}

Test(planner, takes_long_chains_and_refuses_past_its_limits) {
    enum { COUNT = 100000 };
    lw_buffer *buffers = calloc(COUNT, sizeof *buffers);
    cr_assert(buffers);
    for (int64_t i = 0; i < COUNT; i++)
        buffers[i] = (lw_buffer)BUFFER(i, i + 2, 100, .alignment = 16);
    cr_expect_eq(plan(buffers, COUNT).bytes, 212);
    for (int64_t i = 0; i < COUNT; i++)
        buffers[i].upper = COUNT;
    lw_arena arena = {0};
    lw_error error;
    EXPECT_FAILURE(lw_plan_arenas(buffers, COUNT, &arena, 1, &error), error, LW_UNSUPPORTED, "2^24 pairs");
    EXPECT_FAILURE(lw_plan_arenas(buffers, LW_MAX_BUFFERS + 1, &arena, 1, &error), error, LW_UNSUPPORTED,
                   "2^20");
    for (int64_t i = 0; i < COUNT; i++)
        buffers[i].offset = 112 * (uint64_t)i;
    arena.bytes = 112 * (uint64_t)COUNT;
    EXPECT_FAILURE(lw_check_plan(buffers, COUNT, &arena, 1, &error), error, LW_UNSUPPORTED, "2^24 pairs");
    for (int64_t i = 0; i < COUNT; i++)
        buffers[i] = (lw_buffer)BUFFER(i, i + 1, 1ULL << 48);
    EXPECT_FAILURE(lw_plan_arenas(buffers, COUNT, &arena, 1, &error), error, LW_UNSUPPORTED, "2^61 bytes");
    arena.effort = 100001;
    EXPECT_FAILURE(lw_plan_arenas(buffers, 1, &arena, 1, &error), error, LW_INVALID,
                   "effort is above 100000");
    free(buffers);
}

typedef struct bad_case {
    lw_buffer buffers[2];
    lw_status status;
    const char *text;
} bad_case;

Test(planner, refuses_bad_input_and_writes_nothing) {
    static const bad_case cases[] = {
        {{BUFFER(0, 1, 1), BUFFER(3, 2, 1)}, LW_INVALID, "buffers[1].upper is 2"},
        {{BUFFER(0, 1, 1, .alignment = 3)}, LW_INVALID, "alignment is 3"},
        {{BUFFER(0, 1, 1, .flags = 2)}, LW_INVALID, "unknown flags"},
        {{BUFFER(0, 1, 1, .arena = 2)}, LW_INVALID, "arena is 2"},
        {{BUFFER(0, 1, 1, .alias_of = 3)}, LW_INVALID, "alias_of is 3"},
        {{BUFFER(0, 1, 1, .alias_of = 2), BUFFER(0, 1, 1, .alias_of = 1)}, LW_INVALID, "alias of itself"},
        {{BUFFER(0, 1, 1), BUFFER(0, 1, 1, .alias_of = 1, .arena = 1)}, LW_INVALID, "another arena"},
        {{BUFFER(0, 1, 1, .flags = 1), BUFFER(0, 1, 1, .alias_of = 1, .flags = 1, .offset = 4)},
         LW_INVALID,
         "is fixed at 4"},
        {{BUFFER(0, 1, UINT64_MAX)}, LW_UNSUPPORTED, "2^48"},
        {{BUFFER(0, 1, 1ULL << 48), BUFFER(0, 1, 1)}, LW_UNSUPPORTED, "2^48"},
    };
    for (const bad_case *row = cases; row < cases + COUNT_OF(cases); row++) {
        bad_case copy = *row;
        lw_arena arenas[2] = {{.bytes = 7}};
        lw_error error;
        EXPECT_FAILURE(lw_plan_arenas(copy.buffers, 2, arenas, 2, &error), error, row->status, row->text);
        cr_expect(memcmp(copy.buffers, row->buffers, sizeof copy.buffers) == 0 && arenas[0].bytes == 7);
    }
}

Test(checker, finds_each_kind_of_fault) {
    static const bad_case cases[] = {
        {{BUFFER(0, 2, 8), BUFFER(1, 3, 8, .offset = 7)}, LW_INVALID, "share byte 7 at time 1"},
        {{BUFFER(0, 2, 8, .flags = 1), BUFFER(1, 3, 8)}, LW_INVALID, "share byte 0"},
        {{BUFFER(0, 2, 8, .offset = 9)}, LW_INVALID, "its arena has 16"},
        {{BUFFER(0, 2, 8, .offset = UINT64_MAX)}, LW_INVALID, "its arena has 16"},
        {{BUFFER(0, 2, 8, .offset = 4, .alignment = 8)}, LW_INVALID, "not a multiple of 8"},
        {{BUFFER(0, 2, 8), BUFFER(2, 3, 8, .offset = 8, .alias_of = 1)},
         LW_INVALID,
         "is an alias of buffers[0]"},
    };
    const lw_arena arena = {.bytes = 16};
    lw_error error;
    for (const bad_case *row = cases; row < cases + COUNT_OF(cases); row++)
        EXPECT_FAILURE(lw_check_plan(row->buffers, 2, &arena, 1, &error), error, row->status, row->text);
    const lw_buffer between[] = {BUFFER(0, 1, 8), BUFFER(2, 3, 8), BUFFER(4, 5, 8, .alias_of = 1)};
    cr_expect_eq(lw_check_plan(between, 2, &arena, 1, NULL), LW_OK);
    EXPECT_FAILURE(lw_check_plan(between, 3, &arena, 1, &error), error, LW_INVALID, "at time 2");
    const lw_buffer named[] = {BUFFER(0, 2, 8, .name = (uintptr_t)"first"), BUFFER(1, 3, 8),
                               BUFFER(3, 1, 8, .name = (uintptr_t)"last")};
    EXPECT_FAILURE(lw_check_plan(named, 2, &arena, 1, &error), error, LW_INVALID,
                   "first and buffers[1] share");
    EXPECT_FAILURE(lw_check_plan(named, 3, &arena, 1, &error), error, LW_INVALID, "last: upper is 1");
}
