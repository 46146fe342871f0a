/* Several callers at once share one input and one set of packed weights, and each splits its call over
 * threads of its own. Under ThreadSanitizer this finds races; anywhere it checks the bytes. */
#include "tests/support/layer/placed.h"
#include "tests/support/parallel.h"
#include "tests/support/tiers.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CALLERS = 3, MOST_MULTIPLIES = 12000000 };

typedef struct caller {
    lw_context context;
    test_workers workers;
    lw_conv_command command;
    uint8_t *output;
    pthread_t thread;
} caller;

static line notes;
static size_t parallel_calls;

static void require(bool holds, const char *complaint) {
    if (holds)
        return;
    fprintf(stderr, "%s => %s\n", notes.text, complaint);
    _Exit(1);
}

static void *execute(void *argument) {
    const caller *self = argument;
    lw_error error;
    require(lw_execute(&self->context, &self->command, sizeof self->command, &error) == LW_OK, error.message);
    return NULL;
}

/* Caller i has i + 1 threads. All but the last bring their own scratch. */
static void run_callers(lw_context context, const lw_conv_command *command, placed_layer *placed) {
    const placed_output *wanted = &placed->output;
    caller callers[CALLERS];
    for (uint32_t i = 0; i < CALLERS; i++) {
        caller *self = &callers[i];
        *self = (caller){context, .command = *command, .output = site_alloc(&placed->memory, wanted->bytes)};
        self->command.output.storage.addr = (uintptr_t)self->output;
        use_real_threads(&self->context, &self->workers, i + 1);
        lw_info info;
        require(lw_query(&self->context, command, sizeof *command, &info, NULL) == LW_OK, "lw_query failed");
        self->context.scratch_bytes = (size_t)info.scratch_bytes;
        self->context.scratch =
            i + 1 < CALLERS ? site_alloc(&placed->memory, (size_t)info.scratch_bytes) : NULL;
    }
    for (caller *self = callers; self < callers + CALLERS; self++)
        require(pthread_create(&self->thread, NULL, execute, self) == 0, "no thread");
    for (caller *self = callers; self < callers + CALLERS; self++) {
        pthread_join(self->thread, NULL);
        require(memcmp(self->output, wanted->expected, wanted->bytes) == 0, "the output differs");
        parallel_calls += self->workers.calls;
    }
}

static void pack_on_threads(lw_context context, lw_conv_command *command, site *memory) {
    test_workers workers;
    lw_info info;
    lw_error error;
    use_real_threads(&context, &workers, 3);
    require(lw_query(&context, command, sizeof *command, &info, &error) == LW_OK, error.message);
    const size_t bytes = (size_t)info.packed_bytes;
    void *packed = site_alloc(memory, bytes);
    require(lw_pack_weights(&context, command, sizeof *command, packed, bytes, &error) == LW_OK,
            error.message);
    guard_freeze(&memory->pool, packed);
    lw_set_packed(&command->weights, packed, bytes);
}

static void check_seed(uint64_t seed) {
    static shape_source *const sources[] = {large_gemm,   winograd_conv, depthwise_conv, large_conv,
                                            grouped_conv, first_conv,    few_rows_gemm,  batched_gemm};
    rng random = {seed};
    layer_shape shape;
    do
        shape = sources[seed % (sizeof sources / sizeof *sources)](&random);
    while (shape_multiplies(&shape) > MOST_MULTIPLIES);
    layer model = layer_random(&shape, &random);
    notes.length = 0;
    line_add(&notes, "LANEWISE_TEST_SEED=%llu: ", (unsigned long long)seed);
    layer_describe(&model, &notes);
    const layer_placing how = {.any_layout = rng_chance(&random, 40)};
    placed_layer placed;
    layer_place(&model, how, seed, &placed, &notes);
    /* Scalar kernels are very slow under the sanitizer, so only the smaller layers get them. */
    const size_t first = tier_count() > 1 && shape_multiplies(&shape) > MOST_MULTIPLIES / 8;
    for (size_t tier = first; tier < tier_count(); tier++) {
        lw_conv_command command = placed.command;
        if (rng_chance(&random, 75))
            pack_on_threads(tier_context(tier), &command, &placed.memory);
        run_callers(tier_context(tier), &command, &placed);
    }
    placed_free(&placed);
    layer_free(&model);
}

static void *choose_tier(void *machine) {
    require(lw_query_machine(NULL, machine, NULL) == LW_OK, "lw_query_machine failed");
    return NULL;
}

/* The first calls of a process race to detect the CPU. */
static void check_first_calls(void) {
    pthread_t other;
    lw_machine machines[2];
    require(pthread_create(&other, NULL, choose_tier, &machines[0]) == 0, "no thread");
    choose_tier(&machines[1]);
    pthread_join(other, NULL);
    require(strcmp(machines[0].tier, machines[1].tier) == 0, "two threads chose different tiers");
}

/* A transposing quantization into tiles, split over threads, gives the bytes that one thread does. */
static void check_conversion(void) {
    enum { ROWS = 700, COLUMNS = 333 };
    static float values[ROWS * COLUMNS];
    static int8_t results[2][ROWS * COLUMNS];
    for (int i = 0; i < ROWS * COLUMNS; i++)
        values[i] = (float)(i % 509) - 250;
    const lw_tensor input =
        lw_strided(LW_FP32, values, 2, (const int64_t[]){ROWS, COLUMNS}, (const int64_t[]){4, 4 * ROWS});
    FOR_EACH_TIER (context) {
        lw_context threaded = context;
        test_workers workers;
        use_real_threads(&threaded, &workers, 4);
        for (int i = 0; i < 2; i++) {
            lw_tensor output = lw_matrix(LW_INT8, results[i], ROWS, COLUMNS);
            output.physical_kind = LW_TILED;
            output.physical.tiled = (lw_tiled_view){.rank = 2, .tile_sizes = {48, 40}};
            lw_set_scale(&output, 2, 1);
            const lw_convert_command command = lw_make_convert(&input, &output);
            lw_error error;
            require(lw_execute(i ? &threaded : &context, &command, sizeof command, &error) == LW_OK,
                    error.message);
        }
        require(workers.calls > 0, "the conversion did not use the parallel-for");
        require(memcmp(results[0], results[1], sizeof results[0]) == 0, "the conversions differ");
    }
}

int main(void) {
    check_first_calls();
    check_conversion();
    FOR_EACH_SEED (seed, 96) {
        check_seed(seed);
    }
    require(parallel_calls > 0 || test_case_count(96) < 8, "no layer used the parallel-for");
    printf("%zu calls were split over threads\n", parallel_calls);
    return 0;
}
