#include "tests/support/layer/check.h"

#include "tests/support/crash.h"
#include "tests/support/float_mode.h"
#include "tests/support/layer/placed.h"
#include "tests/support/parallel.h"
#include "tests/support/tiers.h"

#include <stdio.h>
#include <string.h>

typedef enum packing { PLAIN, PACKED, PACKED_ELSEWHERE, PACKED_AGAIN } packing;

typedef struct run {
    const layer *model;
    placed_layer *placed;
    rng *random;
    lw_context context;
    test_workers workers;
    lw_conv_command command;
    lw_info info;
    lw_error error;
    size_t traced;
} run;

static line notes;

/* Each step gives false once it has added its complaint to the notes. */
#define REQUIRE(condition, ...)                                                                              \
    do {                                                                                                     \
        if (!(condition)) {                                                                                  \
            line_add(&notes, " => " __VA_ARGS__);                                                            \
            return false;                                                                                    \
        }                                                                                                    \
    } while (0)

static lw_status query(run *now, const lw_conv_command *command, lw_info *info) {
    placed_enter(now->placed, &now->context);
    return lw_query(&now->context, command, now->placed->command_bytes, info, &now->error);
}

/* No layer may be refused for this budget. The smallest blocks hold a few whole rows and columns. */
static size_t ample_budget(const layer_shape *shape) {
    size_t depth = (size_t)shape->inputs;
    for (uint32_t i = 0; i < shape->spatial_rank; i++)
        depth *= (size_t)shape->axes[i].kernel;
    return (64 << 10) + 128 * depth;
}

static bool pick_context(run *now) {
    lw_context *context = &now->context;
    const uint32_t threads = (uint32_t)RNG_PICK(now->random, 1, 1, 1, 1, 2, 2, 3, 4, 7, 33);
    if (threads <= 4 && rng_chance(now->random, 15))
        use_real_threads(context, &now->workers, threads);
    else if (threads > 1)
        use_shuffled_tasks(context, &now->workers, threads, rng_next(now->random));
    if (rng_chance(now->random, 25))
        context->scratch_budget = (size_t)1 << rng_between(now->random, 9, 18);
    /* A budget may be too small, but then a larger one does. */
    while (context->scratch_budget && context->scratch_budget < ample_budget(&now->model->shape) &&
           query(now, &now->command, NULL) == LW_NO_MEMORY)
        context->scratch_budget *= 2;
    line_add(&notes, "; tier %s threads %u budget %zu", context->isa, (unsigned)threads,
             context->scratch_budget);
    REQUIRE(query(now, &now->command, &now->info) == LW_OK, "%s", now->error.message);
    REQUIRE(!context->scratch_budget || now->info.scratch_bytes <= context->scratch_budget,
            "scratch_bytes is %llu", (unsigned long long)now->info.scratch_bytes);
    return true;
}

static bool pack(run *now, lw_context context, const lw_conv_command *command, lw_tensor *weights,
                 const uint8_t **result) {
    *result = placed_pack(now->placed, context, command, sizeof *command, weights, &now->error);
    REQUIRE(*result, "packing: %s", now->error.message);
    return true;
}

/* The same weights, for another input. */
static lw_conv_command other_hint(const run *now) {
    layer_shape shape = now->model->shape;
    shape.batch[shape.batch_rank - 1] = RNG_PICK(now->random, 1, 3, 500);
    for (window *axis = shape.axes; axis < shape.axes + shape.spatial_rank; axis++) {
        const int64_t size = RNG_PICK(now->random, 1, 7, 56), stride = RNG_PICK(now->random, 1, 1, 2);
        *axis = (window){size, axis->kernel, stride, 1, axis->kernel / 2, axis->kernel / 2};
    }
    lw_conv_command hint = bare_command(&shape, (uint32_t)RNG_PICK(now->random, LW_INT8, LW_UINT8), LW_INT8);
    lw_set_scale(&hint.input, 1, hint.input.dtype == LW_UINT8 ? 128 : 0); /* Allows the deepest sums. */
    const uint32_t weights = now->model->weights.dtype;
    if (now->model->input.dtype == LW_INT16 && rng_chance(now->random, 50))
        hint = bare_command(&shape, LW_INT16, weights);
    if (weights != LW_INT8 && weights != LW_UINT8) {
        hint = bare_command(&shape, LW_FP32, weights);
        hint.output.dtype = LW_FP32;
    }
    hint.weights = now->command.weights;
    return hint;
}

static bool pack_elsewhere(run *now) {
    const lw_context context = tier_context(rng_next(now->random) % tier_count());
    const bool same_hint = rng_chance(now->random, 40);
    const lw_conv_command hint = same_hint ? now->command : other_hint(now);
    const uint8_t *packed;
    line_add(&notes, " packed on %s%s", context.isa, same_hint ? "" : " with another hint");
    return pack(now, context, &hint, &now->command.weights, &packed);
}

/* Packing again, without threads, gives the bytes that packing the plain weights does. */
static bool pack_again(run *now) {
    lw_tensor unused = now->command.weights;
    lw_context serial = now->context;
    serial.parallel_for = NULL;
    const uint8_t *direct, *again;
    if (!pack(now, now->context, &now->command, &unused, &direct) || !pack_elsewhere(now))
        return false;
    line_add(&notes, " and again");
    if (!pack(now, now->context.scratch_budget ? now->context : serial, &now->command, &now->command.weights,
              &again))
        return false;
    REQUIRE(unused.storage.nbytes == now->command.weights.storage.nbytes &&
                memcmp(direct, again, (size_t)unused.storage.nbytes) == 0,
            "the bytes differ from those packed directly");
    return true;
}

static bool pick_packing(run *now) {
    const packing how = (packing)RNG_PICK(now->random, PLAIN, PLAIN, PACKED, PACKED, PACKED, PACKED,
                                          PACKED_ELSEWHERE, PACKED_AGAIN);
    const uint8_t *packed;
    if (how == PLAIN || now->model->weights.dtype == LW_INT16)
        return true;
    line_add(&notes, how == PACKED ? " packed" : "");
    if (!(how == PACKED         ? pack(now, now->context, &now->command, &now->command.weights, &packed)
          : how == PACKED_AGAIN ? pack_again(now)
                                : pack_elsewhere(now)))
        return false;
    const lw_info plain = now->info;
    REQUIRE(query(now, &now->command, &now->info) == LW_OK, "%s", now->error.message);
    REQUIRE(now->info.scratch_bytes == plain.scratch_bytes, "packing changed scratch_bytes from %llu to %llu",
            (unsigned long long)plain.scratch_bytes, (unsigned long long)now->info.scratch_bytes);
    const uint32_t unwanted = LW_INFO_WEIGHTS_PLAIN | (how == PACKED_ELSEWHERE ? 0 : LW_INFO_WEIGHTS_STALE);
    REQUIRE(!(now->info.flags & unwanted), "info.flags is %u", (unsigned)now->info.flags);
    return true;
}

static bool log_kernel(run *now, size_t tier, kernel_log *log) {
    const char *kernel = now->info.kernel;
    bool allowed = false;
    for (size_t lower = 0; lower <= tier; lower++)
        allowed |= kernel_is_of_tier(kernel, tier_name(lower));
    line_add(&notes, " kernel %s", kernel);
    REQUIRE(allowed, "the name ends in no tier under the ceiling");
    char word[sizeof now->info.kernel + 1];
    snprintf(word, sizeof word, "%s ", kernel);
    if (log && !strstr(log->names[tier].text, word))
        line_add(&log->names[tier], "%s", word);
    return true;
}

static bool output_is_untouched(const placed_output *output) {
    size_t same = 0;
    while (same < output->bytes && output->storage[same] == GUARD_FILL)
        same++;
    return same == output->bytes;
}

static bool output_is_right(const run *now) {
    const placed_output *output = &now->placed->output;
    if (memcmp(output->storage, output->expected, output->bytes) == 0)
        return true;
    size_t first = 0, wrong = 0;
    for (size_t i = output->bytes; i-- > 0;) {
        first = output->storage[i] != output->expected[i] ? i : first;
        wrong += output->storage[i] != output->expected[i];
    }
    const size_t element = first / lw_dtype_bytes(now->model->output.dtype);
    const size_t channels = (size_t)shape_channels(&now->model->shape);
    line_add(&notes,
             " => %zu of %zu bytes differ; byte %zu (if dense, row %zu channel %zu) is 0x%02x, not 0x%02x",
             wrong, output->bytes, first, element / channels, element % channels, output->storage[first],
             output->expected[first]);
    return false;
}

static void count_copy(void *user, const lw_trace_entry *entry) {
    *(size_t *)user += entry->operation && entry->tensor && entry->reason && entry->descriptor;
}

/* Too little scratch is refused, and the strict policy refuses exactly what the traced one reports. */
static bool check_refusals(run *now, const void *block) {
    const size_t bytes = now->placed->command_bytes;
    const placed_output *output = &now->placed->output;
    lw_context context = now->context;
    if (context.scratch_bytes) {
        context.scratch_bytes--;
        REQUIRE(lw_execute(&context, block, bytes, NULL) == LW_NO_MEMORY, "too little scratch was accepted");
        REQUIRE(output_is_untouched(output), "the output changed though scratch was refused");
        context.scratch_bytes++;
    }
    context.policy = LW_POLICY_STRICT;
    const lw_status strict = lw_execute(&context, block, bytes, &now->error);
    REQUIRE(strict == LW_OK || (strict == LW_UNSUPPORTED && output_is_untouched(output)), "strict: %s",
            now->error.message);
    context.policy = LW_POLICY_TRACED;
    REQUIRE(lw_execute(&context, block, bytes, &now->error) == LW_OK, "traced: %s", now->error.message);
    REQUIRE((now->traced > 0) == (strict != LW_OK), "%zu copies were traced, but strict gave status %d",
            now->traced, (int)strict);
    memset(output->storage, GUARD_FILL, output->bytes);
    now->traced = 0;
    return true;
}

static bool execute(run *now) {
    site *memory = &now->placed->memory;
    const void *block = site_constant(memory, &now->command, now->placed->command_bytes);
    now->context.trace = count_copy;
    now->context.trace_user = &now->traced;
    if (rng_chance(now->random, 85)) {
        now->context.scratch_bytes = (size_t)now->info.scratch_bytes;
        now->context.scratch = site_alloc(memory, now->context.scratch_bytes);
    }
    memset(now->placed->output.storage, GUARD_FILL, now->placed->output.bytes);
    if (rng_chance(now->random, 10) && !check_refusals(now, block))
        return false;
    if (rng_chance(now->random, 25)) {
        line_add(&notes, " in an odd float mode");
        enter_odd_float_mode((unsigned)rng_next(now->random));
    }
    const uint64_t mode = read_float_mode();
    const lw_status status = lw_execute(&now->context, block, now->placed->command_bytes, &now->error);
    const bool mode_kept = read_float_mode() == mode;
    leave_odd_float_mode();
    REQUIRE(status == LW_OK, "%s", now->error.message);
    REQUIRE(mode_kept, "the floating-point mode changed");
    REQUIRE(now->traced == 0, "the silent policy traced a copy");
    REQUIRE(guard_intact(&memory->pool), "bytes next to a buffer changed");
    return output_is_right(now);
}

const char *check_layer(const layer *model, uint64_t seed, kernel_log *log) {
    rng random = {~seed};
    placed_layer placed;
    notes.length = 0;
    line_add(&notes, "LANEWISE_TEST_SEED=%llu: ", (unsigned long long)seed);
    layer_describe(model, &notes);
    print_on_crash(notes.text);
    const bool any_layout = rng_chance(&random, 40);
    const layer_placing placing = {any_layout, .in_regions = rng_chance(&random, 15)};
    layer_place(model, placing, rng_next(&random), &placed, &notes);
    const size_t shared_length = notes.length, shared_regions = placed.memory.region_count;
    bool right = true;
    for (size_t tier = first_tested_tier(); right && tier < tier_count(); tier++) {
        run now = {model, &placed, &random, tier_context(tier), .command = placed.command};
        notes.length = shared_length;
        placed.memory.region_count = shared_regions;
        right = pick_context(&now) && pick_packing(&now) && log_kernel(&now, tier, log) && execute(&now);
        if (log)
            log->parallel_calls += now.workers.calls;
    }
    placed_free(&placed);
    print_on_crash(NULL);
    return right ? NULL : notes.text;
}
