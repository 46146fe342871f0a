#include "tests/dispatch/blocks/trial.h"

#include "tests/support/crash.h"
#include "tests/support/elements.h"
#include "tests/support/float_mode.h"
#include "tests/support/parallel.h"
#include "tests/support/site.h"
#include "tests/support/tiers.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct attempt {
    const trial *drawn;
    site memory;
    /* The two commands agree up to their zero points. */
    union {
        lw_block_gemm_command product;
        lw_block_lookup_command lookup;
    };
    size_t bytes;
    lw_tensor *result;
    placed_output output;
    lw_info info;
    lw_error error;
} attempt;

static lw_tensor place(attempt *run, const operand *tensor, layout_kind last_kind, placed_output *output) {
    rng *random = &run->memory.random;
    const layout_kind kind =
        rng_chance(random, 55) ? LAYOUT_DENSE : (layout_kind)rng_between(random, 0, last_kind);
    return site_place(&run->memory, tensor, NULL, kind, output);
}

static void lay_out_product(attempt *run) {
    static const size_t order[LW_MAX_RANK] = {0, 1, 2, 3, 4, 5, 6, 7};
    const trial *drawn = run->drawn;
    lw_block_gemm_command *command = &run->product;
    command->bias = place(run, &drawn->bias, LAYOUT_TILED, NULL);
    command->residual = place(run, &drawn->residual, LAYOUT_TILED, NULL);
    command->output = place(run, &drawn->output, LAYOUT_TILED, &run->output);
    if (drawn->residual.dtype == drawn->output.dtype && rng_chance(&run->memory.random, 50)) {
        command->residual = command->output;
        layout_store(&drawn->residual, order, &command->residual, GUARD_FILL, run->output.storage);
    }
    command->activation = drawn->steps.activation;
    command->min = drawn->steps.min;
    command->max = drawn->steps.max;
    command->function = drawn->steps.function;
}

static void lay_out(attempt *run) {
    const table *weights = &run->drawn->weights;
    const bool is_product = run->drawn->input.dtype == LW_FP32;
    const uint32_t length =
        weights->format->length && rng_chance(&run->memory.random, 50) ? 0 : (uint32_t)weights->length;
    run->memory.uses_regions = rng_chance(&run->memory.random, 15);
    if (is_product) {
        run->product = lw_make_block_gemm(weights->format->number, NULL, NULL, NULL, NULL);
        run->product.block_length = length;
        lay_out_product(run);
    } else {
        run->lookup = lw_make_block_lookup(weights->format->number, NULL, NULL, NULL);
        run->lookup.block_length = length;
        run->lookup.output = place(run, &run->drawn->output, LAYOUT_TILED, &run->output);
    }
    run->bytes = is_product ? sizeof run->product : sizeof run->lookup;
    run->result = is_product ? &run->product.output : &run->lookup.output;
    run->product.input = place(run, &run->drawn->input, is_product ? LAYOUT_TILED : LAYOUT_PADDED, NULL);
    run->product.weights = place(run, &weights->weights, LAYOUT_SLICED, NULL);
    run->product.scales = place(run, &weights->scales, LAYOUT_PADDED, NULL);
    run->product.zero_points = place(run, &weights->zero_points, LAYOUT_PADDED, NULL);
}

static lw_context with_regions(const attempt *run, lw_context context) {
    context.regions = run->memory.regions;
    context.region_count = run->memory.region_count;
    return context;
}

/* On any tier, since the result must serve every one. */
static bool pack(attempt *run) {
    rng *random = &run->memory.random;
    const lw_context packer =
        with_regions(run, tier_context((size_t)rng_between(random, 0, (int64_t)tier_count() - 1)));
    if (lw_query(&packer, &run->product, run->bytes, &run->info, &run->error) != LW_OK)
        return false;
    const size_t bytes = (size_t)run->info.packed_bytes;
    uint8_t *packed = site_alloc(&run->memory, bytes);
    if (lw_pack_weights(&packer, &run->product, run->bytes, packed, bytes, &run->error) != LW_OK)
        return false;
    guard_freeze(&run->memory.pool, packed);
    lw_set_packed(&run->product.weights, packed, bytes);
    run->product.weights.storage.addr = site_address(&run->memory, packed, bytes, false);
    if (rng_chance(random, 50))
        run->product.scales.dtype = run->product.zero_points.dtype = LW_ABSENT;
    return true;
}

static bool is_nan(uint32_t dtype, uint64_t bits) {
    return dtype == LW_FP32 ? (bits & 0x7fffffff) > 0x7f800000
                            : (bits & 0x7fff) > (dtype == LW_FP16 ? 0x7c00U : 0x7f80U);
}

static const char *compare(const attempt *run) {
    static char text[96];
    const size_t bytes = lw_dtype_bytes(run->result->dtype);
    const element_map map = map_elements(run->result);
    uint8_t *origin = run->output.storage + run->result->storage.storage_offset_bytes;
    const uint8_t *expected = run->output.expected + run->result->storage.storage_offset_bytes;
    *text = 0;
    for (size_t i = 0, count = element_count(run->result); i < count && !*text; i++) {
        const uint64_t found = read_element(origin, map.places[i], bytes),
                       wanted = read_element(expected, map.places[i], bytes);
        if (is_nan(run->result->dtype, found) && is_nan(run->result->dtype, wanted))
            write_element(origin, map.places[i], bytes, wanted);
        else if (found != wanted)
            snprintf(text, sizeof text, "element %zu is %x, but should be %x", i, (unsigned)found,
                     (unsigned)wanted);
    }
    free(map.places);
    if (*text)
        return text;
    if (memcmp(run->output.storage, run->output.expected, run->output.bytes) != 0)
        return "the output's gaps or padding differ";
    return guard_intact(&run->memory.pool) ? NULL : "bytes beside a buffer were written";
}

/* With a budget, if the command leaves room for one, and with exactly the scratch that the query asks for. */
static const char *execute(attempt *run, lw_context context) {
    rng *random = &run->memory.random;
    for (int64_t times = RNG_PICK(random, 0, 0, 1, 1, 1, 2); times; times--)
        if (!pack(run))
            return run->error.message;
    test_workers workers = {0};
    if (rng_chance(random, 40))
        use_shuffled_tasks(&context, &workers, (uint32_t)rng_between(random, 2, 9), rng_next(random));
    else if (rng_chance(random, 20))
        use_real_threads(&context, &workers, 3);
    context = with_regions(run, context);
    context.scratch_budget =
        rng_chance(random, 30) ? (size_t)RNG_PICK(random, 20000, 70000, 100000, 200000) : 0;
    if (lw_query(&context, &run->product, run->bytes, &run->info, &run->error) == LW_NO_MEMORY)
        context.scratch_budget = 0;
    if (lw_query(&context, &run->product, run->bytes, &run->info, &run->error) != LW_OK)
        return run->error.message;
    if (context.scratch_budget && run->info.scratch_bytes > context.scratch_budget)
        return "the scratch is over the budget";
    if (rng_chance(random, 80)) {
        context.scratch_bytes = (size_t)run->info.scratch_bytes;
        context.scratch = site_alloc(&run->memory, context.scratch_bytes);
    }
    if (rng_chance(random, 30))
        enter_odd_float_mode((unsigned)rng_between(random, 0, 2));
    const lw_status status = lw_execute(&context, &run->product, run->bytes, &run->error);
    leave_odd_float_mode();
    return status == LW_OK ? compare(run) : run->error.message;
}

static bool passes(const trial *drawn, uint64_t seed, size_t tier) {
    static char where[200];
    const table *weights = &drawn->weights;
    snprintf(where, sizeof where,
             "seed %llu on %s: format %u in blocks of %d, zero points of dtype %u, N %d, K %d, %zu outputs",
             (unsigned long long)seed, tier_name(tier), (unsigned)weights->format->number, weights->length,
             (unsigned)weights->zero_points.dtype, (int)weights->n, (int)weights->k,
             operand_count(&drawn->output));
    print_on_crash(where);
    attempt run = {.drawn = drawn, .memory = {.random = {seed * 16 + tier}}};
    lay_out(&run);
    const char *complaint = execute(&run, tier_context(tier));
    guard_release(&run.memory.pool);
    if (complaint)
        cr_expect_fail("%s, kernel %s: %s", where, run.info.kernel, complaint);
    return !complaint;
}

void check_trials(trial_source *source, uint64_t cases) {
    bool passed = true;
    FOR_EACH_SEED (seed, cases) {
        trial drawn = {0};
        source(&drawn, &(rng){seed}, &block_formats[seed % BLOCK_FORMATS]);
        for (size_t tier = first_tested_tier(); tier < tier_count(); tier++)
            passed &= passes(&drawn, seed, tier);
        free_table(&drawn.weights);
        operand *const operands[] = {&drawn.input, &drawn.bias, &drawn.residual, &drawn.output};
        for (size_t i = 0; i < 4; i++)
            operand_free(operands[i]);
        if (!passed)
            return;
    }
}
