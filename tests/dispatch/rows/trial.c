#include "tests/dispatch/rows/trial.h"

#include "tests/support/crash.h"
#include "tests/support/float_mode.h"
#include "tests/support/parallel.h"
#include "tests/support/site.h"
#include "tests/support/tiers.h"

#include <stdio.h>

enum { ENOUGH_TO_REACH_EVERY_PATH = 200 };

typedef struct attempt {
    const trial *drawn;
    site memory;
    any_command command;
    placed_output outputs[2];
    uint8_t *scales, *zero_points; /* Those that a dynamic quantization writes. */
} attempt;

typedef struct tally {
    size_t runs, scalar_kernels, parallel_calls, staged;
} tally;

static unsigned output_of(const trial *drawn) {
    return drawn->command.header.num_inputs;
}

/* A pool's tensors may list their axes in any order, by tags. */
static lw_tensor place(attempt *run, unsigned which) {
    static const char *const tags[] = {"NWC", "NHWC", "NDHWC"};
    rng *random = &run->memory.random;
    const operand *tensor = &run->drawn->tensors[which];
    const layout_kind end = run->command.header.op_type == LW_OP_REDUCE ? LAYOUT_TILED : LAYOUT_KINDS;
    const layout_kind kind =
        rng_chance(random, 55) ? LAYOUT_DENSE : (layout_kind)rng_between(random, 0, end - 1);
    placed_output *output =
        which >= output_of(run->drawn) ? &run->outputs[which - output_of(run->drawn)] : NULL;
    if (run->command.header.op_type != LW_OP_POOL || rng_chance(random, 70))
        return site_place(&run->memory, tensor, NULL, kind, output);
    size_t order[LW_MAX_RANK];
    char letters[LW_MAX_RANK + 1] = "";
    rng_permutation(random, order, tensor->rank);
    for (uint32_t axis = 0; axis < tensor->rank; axis++)
        letters[axis] = tags[tensor->rank - 3][order[axis]];
    lw_tensor placed = site_place(&run->memory, tensor, order, kind, output);
    lw_set_axes(&placed, letters);
    return placed;
}

/* Moves an input of an output's shape into that output's storage. */
static void try_in_place(attempt *run, unsigned which, unsigned onto) {
    static const size_t order[LW_MAX_RANK] = {0, 1, 2, 3, 4, 5, 6, 7};
    const operand *input = &run->drawn->tensors[which],
                  *output = &run->drawn->tensors[output_of(run->drawn) + onto];
    if (!input->dtype || lw_dtype_bytes(input->dtype) != lw_dtype_bytes(output->dtype) ||
        input->rank != output->rank || memcmp(input->sizes, output->sizes, sizeof input->sizes) != 0)
        return;
    lw_tensor moved = run->command.tensors[output_of(run->drawn) + onto];
    moved.dtype = input->dtype;
    moved.flags = run->command.tensors[which].flags;
    moved.quant = run->command.tensors[which].quant;
    layout_store(input, order, &moved, GUARD_FILL, run->outputs[onto].storage);
    run->command.tensors[which] = moved;
}

static void place_pairs(attempt *run) {
    const operand *output = &run->drawn->tensors[1];
    const size_t bytes = 4 * output->param_count;
    lw_quant *quant = &run->command.dynamic_quantize.output.quant;
    run->scales = site_alloc(&run->memory, bytes);
    run->zero_points = run->drawn->symmetric ? NULL : site_alloc(&run->memory, bytes);
    quant->param_count = (uint32_t)output->param_count;
    quant->scale_addr = site_address(&run->memory, run->scales, bytes, true);
    quant->zero_point_addr = run->zero_points ? site_address(&run->memory, run->zero_points, bytes, true) : 0;
}

static void lay_out(attempt *run) {
    rng *random = &run->memory.random;
    const uint16_t op_type = run->command.header.op_type;
    run->memory.uses_regions = rng_chance(random, 15);
    for (unsigned i = 0; i < output_of(run->drawn) + run->command.header.num_outputs; i++)
        run->command.tensors[i] = place(run, i);
    const bool has_two = op_type == LW_OP_BINARY || op_type == LW_OP_NORM || op_type == LW_OP_GATED;
    const unsigned which = has_two && rng_chance(random, 50);
    if (op_type == LW_OP_DYNAMIC_QUANTIZE)
        place_pairs(run);
    else if (op_type != LW_OP_POOL && op_type != LW_OP_REDUCE && rng_chance(random, 30))
        try_in_place(run, which, 0);
    if (op_type == LW_OP_NORM && rng_chance(random, 50))
        try_in_place(run, !which, 1);
}

static const char *compare(const attempt *run) {
    const operand *output = &run->drawn->tensors[output_of(run->drawn)];
    for (const placed_output *placed = run->outputs; placed < run->outputs + 2; placed++)
        if (placed->bytes && memcmp(placed->storage, placed->expected, placed->bytes) != 0)
            return "an output differs";
    if (run->scales && memcmp(run->scales, output->scales, 4 * output->param_count) != 0)
        return "the scales differ";
    if (run->zero_points && memcmp(run->zero_points, output->zero_points, 4 * output->param_count) != 0)
        return "the zero points differ";
    return guard_intact(&run->memory.pool) ? NULL : "bytes beside a buffer were written";
}

/* With a budget, if the layouts leave room for one, and with exactly the scratch that the query asks for. */
static const char *execute(attempt *run, lw_context context, lw_info *info, lw_error *error, tally *seen) {
    rng *random = &run->memory.random;
    test_workers workers = {0};
    if (rng_chance(random, 40))
        use_shuffled_tasks(&context, &workers, (uint32_t)rng_between(random, 2, 9), rng_next(random));
    else if (rng_chance(random, 40))
        use_real_threads(&context, &workers, 3);
    context.regions = run->memory.regions;
    context.region_count = run->memory.region_count;
    context.scratch_budget = rng_chance(random, 30) ? (size_t)RNG_PICK(random, 300, 1000, 5000) : 0;
    if (lw_query(&context, &run->command, sizeof run->command, info, error) == LW_NO_MEMORY)
        context.scratch_budget = 0;
    if (lw_query(&context, &run->command, sizeof run->command, info, error) != LW_OK)
        return error->message;
    if (context.scratch_budget && info->scratch_bytes > context.scratch_budget)
        return "the scratch is over the budget";
    if (rng_chance(random, 80)) {
        context.scratch_bytes = (size_t)info->scratch_bytes;
        context.scratch = site_alloc(&run->memory, context.scratch_bytes);
    }
    if (rng_chance(random, 30))
        enter_odd_float_mode((unsigned)rng_between(random, 0, 2));
    const lw_status status = lw_execute(&context, &run->command, sizeof run->command, error);
    leave_odd_float_mode();
    seen->runs++;
    seen->scalar_kernels += kernel_is_of_tier(info->kernel, "scalar");
    seen->parallel_calls += workers.calls;
    seen->staged += info->flags != 0 || run->command.header.op_type == LW_OP_REDUCE; /* It never has to. */
    return status == LW_OK ? compare(run) : error->message;
}

static bool passes(const trial *drawn, uint64_t seed, size_t tier, tally *seen) {
    static char where[64];
    snprintf(where, sizeof where, "seed %llu on %s", (unsigned long long)seed, tier_name(tier));
    print_on_crash(where);
    attempt run = {.drawn = drawn, .memory = {.random = {seed * 16 + tier}}, .command = drawn->command};
    lw_info info = {0};
    lw_error error;
    lay_out(&run);
    const char *complaint = execute(&run, tier_context(tier), &info, &error, seen);
    guard_release(&run.memory.pool);
    if (complaint)
        cr_expect_fail("%s, kernel %s: %s", where, info.kernel, complaint);
    return !complaint;
}

void check_trials(trial_source *source, uint64_t cases) {
    tally seen[16] = {{0}};
    bool passed = true;
    FOR_EACH_SEED (seed, cases) {
        trial drawn;
        memset(&drawn, 0, sizeof drawn);
        source(&drawn, &(rng){seed});
        for (size_t tier = 0; tier < tier_count(); tier++)
            passed &= passes(&drawn, seed, tier, &seen[tier]);
        for (unsigned i = 0; i < MOST_TENSORS; i++)
            operand_free(&drawn.tensors[i]);
        if (!passed)
            return;
    }
    for (size_t tier = 0; tier < tier_count() && seen[tier].runs >= ENOUGH_TO_REACH_EVERY_PATH; tier++) {
        const bool has_kernels = tier > 0 && strcmp(tier_name(tier), "highway") != 0;
        cr_expect(!has_kernels || seen[tier].scalar_kernels < seen[tier].runs / 10, "%s fell to scalar",
                  tier_name(tier));
        cr_expect(seen[tier].staged, "%s copied no tensor", tier_name(tier));
        cr_expect(tier > 0 || seen[tier].parallel_calls, "nothing ran on threads");
    }
}

void expect_scalar_result(trial *drawn) {
    any_command command = drawn->command;
    for (unsigned i = 0; i <= output_of(drawn); i++) {
        const operand *tensor = &drawn->tensors[i];
        if (!tensor->dtype)
            continue;
        command.tensors[i] = lw_dense(tensor->dtype, tensor->values, tensor->rank, tensor->sizes);
        command.tensors[i].flags = tensor->inverse ? LW_INVERSE_SCALE : 0;
        if (tensor->scheme)
            lw_set_scale(&command.tensors[i], tensor->scales[0], tensor->zero_points[0]);
    }
    const lw_context scalar = tier_context(0);
    ASSERT_RUNS(&scalar, command);
}
