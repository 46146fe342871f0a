/* Each allocation of a job fails in turn. The job must then give LW_NO_MEMORY with a message, and free all
 * that it took. */
#include "tests/dispatch/limits/samples.h"
#include "tests/support/expect.h"
#include "tests/support/random.h"

#include <stdio.h>
#include <string.h>

static _Thread_local struct {
    bool watching;
    long calls, failing, held;
} heap;
static lw_error error;
static sample job;

static bool may_allocate(void) {
    return !heap.watching || heap.calls++ != heap.failing;
}

static void *counted(void *memory) {
    heap.held += heap.watching && memory;
    return memory;
}

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names for --wrap
void *__real_malloc(size_t bytes);
void *__real_calloc(size_t count, size_t bytes);
void *__real_aligned_alloc(size_t alignment, size_t bytes);
void *__real_realloc(void *memory, size_t bytes);
void __real_free(void *memory);

void *__wrap_malloc(size_t bytes) {
    return may_allocate() ? counted(__real_malloc(bytes)) : NULL;
}

void *__wrap_calloc(size_t count, size_t bytes) {
    return may_allocate() ? counted(__real_calloc(count, bytes)) : NULL;
}

void *__wrap_aligned_alloc(size_t alignment, size_t bytes) {
    return may_allocate() ? counted(__real_aligned_alloc(alignment, bytes)) : NULL;
}

void *__wrap_realloc(void *memory, size_t bytes) {
    return memory ? (may_allocate() ? __real_realloc(memory, bytes) : NULL) : __wrap_malloc(bytes);
}

void __wrap_free(void *memory) {
    heap.held -= heap.watching && memory;
    __real_free(memory);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

/* Gives the number of allocations that the job makes. */
static long fail_each(lw_status (*run)(void)) {
    for (heap.failing = 0;; heap.failing++) {
        heap.calls = heap.held = 0;
        error.message[0] = 0;
        heap.watching = true;
        const lw_status status = run();
        heap.watching = false;
        const bool failed = heap.calls > heap.failing;
        if (heap.held || status != (failed ? LW_NO_MEMORY : LW_OK) || (failed && !error.message[0]))
            cr_assert_fail("allocation %ld: status %d, %ld blocks held: %s", heap.failing, (int)status,
                           heap.held, error.message);
        if (!failed)
            return heap.calls;
    }
}

#define TRY(call) (status = status == LW_OK ? (call) : status)

static lw_status execute(void) {
    const lw_tensor *output = tensor_of(&job, 0);
    memset(data_of(output), 7, (size_t)output->storage.nbytes);
    const lw_status status = lw_execute(NULL, &job.header, job.bytes, &error);
    for (size_t i = 0; status != LW_OK && i < output->storage.nbytes; i++)
        if (data_of(output)[i] != 7)
            return LW_INVALID;
    return status;
}

/* A reversed input needs scratch in all but the conversions, REDUCE and the operations that only move
 * elements. */
Test(allocation, of_scratch) {
    for (size_t i = 0; make_sample(i, 2, &job); i++) {
        guard_pool pool = {0};
        fill_sample(&job, &pool, 0);
        lw_tensor *input = tensor_of(&job, 1);
        const uint32_t last = input->logical.rank - 1;
        const int64_t size = input->logical.sizes[last];
        cr_assert(lw_slice(input, last, size - 1, size, -1, input, NULL) == LW_OK);
        const uint16_t op = job.header.op_type;
        const bool direct =
            op == LW_OP_REDUCE || op == LW_OP_BLOCK_LOOKUP || op == LW_OP_GATHER || op == LW_OP_RESIZE;
        cr_expect(fail_each(execute) == (i >= 2 && !direct), "%s", job.name);
        guard_release(&pool);
    }
}

/* Too tangled for the greedy orders, so the search runs too. */
static lw_status plan(void) {
    enum { COUNT = 40 };
    lw_buffer buffers[COUNT];
    lw_arena arenas[2] = {{.effort = 1}, {.effort = 1}};
    rng random = {3};
    for (uint32_t i = 0; i < COUNT; i++) {
        const int64_t lower = rng_between(&random, 0, 20);
        buffers[i] = (lw_buffer){.lower = lower, .upper = lower + rng_between(&random, 1, 9), .arena = i < 3};
        buffers[i].size = (uint64_t)rng_between(&random, 1, 100);
    }
    lw_status status = lw_plan_arenas(buffers, COUNT, arenas, 2, &error);
    return TRY(lw_check_plan(buffers, COUNT, arenas, 2, &error));
}

Test(allocation, in_the_planner) {
    cr_expect(fail_each(plan) > 20);
}

static lw_status declare(lw_builder *builder) {
    static const int8_t values[8 * 8];
    static const float scales[8] = {1, 1, 1, 1, 1, 1, 1, 1};
    static const int32_t zero_points[8];
    int64_t batch = 0;
    lw_tensor weights = lw_matrix(LW_INT8, values, 8, 8), packed = {0}, layers[2] = {{0}};
    lw_set_axis_scales(&weights, 1, scales, zero_points);
    lw_status status = lw_add_symbol(builder, "batch", 2, &batch, &error);
    TRY(lw_add_tensor(builder, &(lw_tensor_spec){weights, "plain", .kind = LW_TENSOR_CONSTANT}, NULL,
                      &error));
    weights.storage.addr = 0;
    TRY(lw_add_tensor(
        builder, &(lw_tensor_spec){weights, "packed", .packed_from = "plain", .kind = LW_TENSOR_CONSTANT},
        &packed, &error));
    for (unsigned i = 0; i < 12; i++) { /* Enough for every table to grow. */
        char name[16];
        snprintf(name, sizeof name, "layer %u", i);
        lw_tensor_spec spec = {lw_matrix(LW_INT8, NULL, batch, 8), name, name,
                               .memory = i % 3 ? NULL : "SRAM",
                               .kind = i ? LW_TENSOR_OUTPUT : LW_TENSOR_INPUT};
        lw_set_scale(&spec.tensor, 1, 0);
        TRY(lw_add_tensor(builder, &spec, &layers[i % 2], &error));
        const lw_gemm_command command = lw_make_gemm(&layers[!(i % 2)], &packed, NULL, &layers[i % 2]);
        if (i)
            TRY(lw_add_command(builder, &command, sizeof command, &error));
    }
    return status;
}

static lw_status build_bind_and_compare(void) {
    lw_builder *builder = lw_new_builder();
    void *files[2] = {NULL, NULL};
    lw_program programs[2];
    size_t bytes = 0;
    uint64_t hash;
    int equal;
    lw_status status = declare(builder);
    TRY(lw_build_program(NULL, builder, &files[0], &bytes, &error));
    lw_free_builder(builder);
    TRY(lw_open_program(&programs[0], files[0], bytes, &error));
    TRY(lw_bind_program(NULL, &programs[0], &(lw_symbol){"batch", 5}, 1, &files[1], &bytes, &error));
    TRY(lw_open_program(&programs[1], files[1], bytes, &error));
    TRY(lw_programs_equal(&programs[0], &programs[1], &equal, &error));
    TRY(lw_hash_program(&programs[1], &hash, &error));
    lw_free_program(files[0]);
    lw_free_program(files[1]);
    return status;
}

Test(allocation, in_the_builder) {
    cr_expect(fail_each(build_bind_and_compare) > 100);
}
