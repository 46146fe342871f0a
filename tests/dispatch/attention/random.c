/* Random commands on every tier, in random layouts and contexts, between guard pages. The reference knows one
 * query at a time, so equal bits also show that no query depends on another, or on a key that it cannot see.
 */
#include "tests/dispatch/attention/problem.h"
#include "tests/support/crash.h"
#include "tests/support/float_mode.h"
#include "tests/support/parallel.h"
#include "tests/support/site.h"
#include "tests/support/tiers.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct shape {
    int64_t batch, key_heads, group, queries, positions, size, value_size;
} shape;

static uint32_t draw_dtype(rng *random) {
    return (uint32_t)RNG_PICK(random, LW_FP32, LW_FP32, LW_FP32, LW_FP16, LW_BF16);
}

/* From -magnitude to magnitude, with about `odd` elements that are not finite. */
static operand draw_floats(rng *random, uint32_t dtype, const int64_t *sizes, float magnitude, int64_t odd) {
    operand tensor = operand_make(dtype, 4, sizes);
    const size_t count = operand_count(&tensor);
    float *values = zeroed(count, sizeof *values);
    for (size_t i = 0; i < count; i++)
        values[i] = (float)(int32_t)rng_next(random) * 0x1p-31F * magnitude;
    for (; count && odd; odd--)
        values[rng_next(random) % count] =
            rng_chance(random, 50) ? -NAN : (float)RNG_PICK(random, -1, 1) * INFINITY;
    from_fp32(&tensor, values);
    free(values);
    return tensor;
}

static operand draw_lengths(rng *random, int64_t batch) {
    const int64_t size = rng_chance(random, 70) ? batch : 1;
    return operand_make((uint32_t)RNG_PICK(random, LW_INT32, LW_INT64), size != 1 || rng_chance(random, 50),
                        &size);
}

static operand draw_mask(rng *random, const shape *of, int64_t positions) {
    int64_t sizes[] = {of->batch, of->key_heads * of->group, of->queries, positions};
    for (unsigned axis = 0; axis < 4; axis++)
        sizes[axis] = rng_chance(random, axis == 3 ? 10 : 50) ? 1 : sizes[axis];
    const uint32_t rank = (uint32_t)RNG_PICK(random, 0, 1, 2, 3, 4, 4, 4);
    const bool boolean = rng_chance(random, 50);
    operand mask = operand_make(boolean ? (uint32_t)RNG_PICK(random, LW_INT8, LW_UINT8) : draw_dtype(random),
                                rank, sizes + 4 - rank);
    float *values = zeroed(operand_count(&mask), sizeof *values);
    const int hidden = (int)RNG_PICK(random, 10, 50, 95);
    for (size_t i = 0; i < operand_count(&mask); i++)
        values[i] = !rng_chance(random, hidden) ? (float)rng_between(random, -9, 9) * 0.7F
                    : boolean                   ? 0
                                                : -INFINITY;
    from_fp32(&mask, values);
    free(values);
    return mask;
}

/* Returns the fewest keys that a batch entry holds, and sets the most. */
static int64_t draw_past(problem *drawn, rng *random, const shape *of, int64_t *most) {
    const int64_t fresh = drawn->tensors[KEY].sizes[2];
    const bool cached = drawn->caches_before[0].dtype;
    const int64_t room = cached ? of->positions - fresh : of->positions + 2;
    int64_t least = *most = rng_chance(random, 50) ? (cached ? room : 0) : rng_between(random, 0, room);
    operand *past = &drawn->tensors[PAST_LENGTHS];
    if (rng_chance(random, 50))
        *past = draw_lengths(random, of->batch);
    else
        drawn->command.past_length = (uint32_t)least;
    for (size_t i = 0; i < operand_count(past); i++)
        operand_set(past, i, least = rng_between(random, least / 2, least));
    *most = fresh + (cached ? *most : 0);
    return fresh + (cached ? least : 0);
}

static void draw(problem *drawn, rng *random, const shape *of) {
    operand *tensors = drawn->tensors;
    const bool cached = rng_chance(random, 50);
    const int64_t heads = of->key_heads * of->group,
                  odd = rng_chance(random, 25) ? RNG_PICK(random, 1, 4, 30) : 0;
    const int64_t fresh = !cached ? of->positions
                          : of->queries <= of->positions && rng_chance(random, 80)
                              ? of->queries
                              : rng_between(random, 0, of->positions);
    const float magnitude = rng_chance(random, 15) ? 60 : 3;
    drawn->command = lw_make_attention(NULL, NULL, NULL, NULL);
    drawn->command.causal = rng_chance(random, 50);
    drawn->command.window = rng_chance(random, 30) ? (uint32_t)rng_between(random, 1, of->positions + 1) : 0;
    drawn->command.scale = rng_chance(random, 30) ? (float)RNG_PICK(random, -3, 1, 7) / 10 : 0;
    tensors[QUERY] = draw_floats(random, draw_dtype(random),
                                 (int64_t[]){of->batch, heads, of->queries, of->size}, magnitude, odd == 1);
    tensors[OUTPUT] =
        operand_make(draw_dtype(random), 4, (int64_t[]){of->batch, heads, of->queries, of->value_size});
    for (unsigned which = 0; which < 2; which++) {
        int64_t sizes[] = {of->batch, of->key_heads, fresh, which ? of->value_size : of->size};
        tensors[KEY + which] = draw_floats(random, draw_dtype(random), sizes, 2, which ? odd : odd / 4);
        sizes[2] = of->positions;
        if (cached)
            drawn->caches_before[which] =
                draw_floats(random, draw_dtype(random), sizes, 2, which ? odd : odd / 4);
    }
    int64_t most;
    const int64_t least = draw_past(drawn, random, of, &most);
    if (rng_chance(random, 35))
        tensors[KEY_LENGTHS] = draw_lengths(random, of->batch);
    for (size_t i = 0; i < operand_count(&tensors[KEY_LENGTHS]); i++)
        operand_set(&tensors[KEY_LENGTHS], i,
                    rng_between(random, rng_chance(random, 80) ? least / 2 : 0, least));
    if (rng_chance(random, 40))
        tensors[MASK] = draw_mask(random, of, rng_between(random, most, of->positions));
    solve(drawn);
}

typedef struct tally {
    size_t runs, scalar_kernels, parallel_calls, budgets;
} tally;

static const char *execute(const attention_block *block, site *memory, lw_context context, tally *seen,
                           lw_error *error) {
    rng *random = &memory->random;
    test_workers workers = {0};
    lw_info info;
    if (rng_chance(random, 50))
        use_shuffled_tasks(&context, &workers, (uint32_t)rng_between(random, 2, 9), rng_next(random));
    else if (rng_chance(random, 30))
        use_real_threads(&context, &workers, 3);
    context.regions = memory->regions;
    context.region_count = memory->region_count;
    context.scratch_budget = rng_chance(random, 30) ? (size_t)RNG_PICK(random, 12000, 40000, 100000) : 0;
    if (lw_query(&context, block, sizeof *block, &info, error) == LW_NO_MEMORY)
        context.scratch_budget = 0;
    if (lw_query(&context, block, sizeof *block, &info, error) != LW_OK)
        return error->message;
    if (context.scratch_budget && info.scratch_bytes > context.scratch_budget)
        return "the scratch is over the budget";
    if (rng_chance(random, 80)) {
        context.scratch_bytes = (size_t)info.scratch_bytes;
        context.scratch = site_alloc(memory, context.scratch_bytes);
    }
    if (rng_chance(random, 30))
        enter_odd_float_mode((unsigned)rng_between(random, 0, 2));
    const lw_status status = lw_execute(&context, block, sizeof *block, error);
    leave_odd_float_mode();
    seen->runs++;
    seen->scalar_kernels += kernel_is_of_tier(info.kernel, "scalar");
    seen->parallel_calls += workers.calls;
    seen->budgets += context.scratch_budget != 0;
    return status == LW_OK ? NULL : error->message;
}

static bool passes(const problem *drawn, uint64_t seed, size_t tier, tally *seen) {
    static const size_t order[] = {0, 1, 2, 3};
    static char where[64];
    snprintf(where, sizeof where, "seed %llu on %s", (unsigned long long)seed, tier_name(tier));
    print_on_crash(where);
    site memory = {.random = {seed * 16 + tier}};
    memory.uses_regions = rng_chance(&memory.random, 15);
    attention_block block = {drawn->command};
    placed_output outputs[TENSORS] = {{0}};
    for (unsigned which = 0; which < TENSORS; which++) {
        const layout_kind kind = (layout_kind)rng_between(
            &memory.random, 0, rng_chance(&memory.random, 60) ? LAYOUT_SLICED : LAYOUT_KINDS - 1);
        block.tensors[which] =
            site_place(&memory, &drawn->tensors[which], NULL, kind, which >= OUTPUT ? &outputs[which] : NULL);
        if (which > OUTPUT && outputs[which].bytes)
            layout_store(&drawn->caches_before[which - KEY_CACHE], order, &block.tensors[which], 0,
                         outputs[which].storage);
    }
    lw_error error;
    const char *complaint = execute(&block, &memory, tier_context(tier), seen, &error);
    for (unsigned which = OUTPUT; which < TENSORS && !complaint; which++)
        if (outputs[which].bytes &&
            memcmp(outputs[which].storage, outputs[which].expected, outputs[which].bytes) != 0)
            complaint = which == OUTPUT ? "the output differs" : "a cache differs";
    if (!complaint && !guard_intact(&memory.pool))
        complaint = "bytes beside a buffer were written";
    guard_release(&memory.pool);
    if (complaint)
        cr_expect_fail("%s: %s", where, complaint);
    return !complaint;
}

static void check_shapes(shape (*source)(rng *random), uint64_t cases, bool fills_threads) {
    tally seen[16] = {{0}};
    bool passed = true;
    FOR_EACH_SEED (seed, cases) {
        problem drawn;
        memset(&drawn, 0, sizeof drawn);
        rng random = {seed};
        const shape sizes = source(&random);
        draw(&drawn, &random, &sizes);
        for (size_t tier = first_tested_tier(); tier < tier_count(); tier++)
            passed &= passes(&drawn, seed, tier, &seen[tier]);
        for (unsigned which = 0; which < TENSORS; which++)
            operand_free(&drawn.tensors[which]);
        operand_free(&drawn.caches_before[0]);
        operand_free(&drawn.caches_before[1]);
        if (!passed)
            return;
    }
    for (size_t tier = first_tested_tier(); tier < tier_count() && seen[tier].runs >= 40; tier++) {
        cr_expect(tier == 0 || !seen[tier].scalar_kernels, "%s fell to scalar", tier_name(tier));
        cr_expect(!fills_threads || tier > 0 || seen[tier].parallel_calls, "nothing ran on threads");
        cr_expect(seen[tier].budgets, "no budget was met");
    }
}

static int64_t draw_size(rng *random) {
    return rng_chance(random, 70) ? RNG_PICK(random, 8, 16, 24, 32, 64, 80) : rng_between(random, 1, 70);
}

/* Each of these draws in separate statements, since an initializer's order is open. */
static shape small(rng *random) {
    shape drawn;
    drawn.batch = RNG_PICK(random, 0, 1, 1, 1, 1, 2, 2, 2, 3, 3);
    drawn.key_heads = rng_between(random, 1, 2);
    drawn.group = RNG_PICK(random, 0, 1, 1, 1, 1, 1, 2, 2, 3, 3);
    drawn.queries = rng_between(random, 0, 7);
    drawn.positions = rng_between(random, 0, 35);
    drawn.size = RNG_PICK(random, 1, 3, 8, 8, 17);
    drawn.value_size = rng_between(random, 1, 19);
    return drawn;
}

static shape few_tokens(rng *random) {
    shape drawn = {.batch = 1};
    drawn.key_heads = rng_between(random, 1, 3);
    drawn.group = RNG_PICK(random, 1, 1, 3, 4, 7);
    drawn.queries = RNG_PICK(random, 1, 1, 1, 2);
    drawn.positions = rng_between(random, 40, 300);
    drawn.size = draw_size(random);
    drawn.value_size = draw_size(random);
    return drawn;
}

static shape prompt(rng *random) {
    shape drawn = {.batch = 1};
    drawn.key_heads = rng_between(random, 1, 2);
    drawn.group = RNG_PICK(random, 1, 1, 3);
    drawn.queries = rng_between(random, 13, 110 / drawn.group);
    drawn.positions = rng_between(random, 40, rng_chance(random, 25) ? 330 : 150);
    drawn.size = RNG_PICK(random, 5, 8, 16);
    drawn.value_size = RNG_PICK(random, 4, 7, 16, 33, 70);
    return drawn;
}

Test(random, small) {
    check_shapes(small, 200, false);
}

Test(random, few_tokens) {
    check_shapes(few_tokens, 50, true);
}

Test(random, prompts) {
    check_shapes(prompt, 40, true);
}
