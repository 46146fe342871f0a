/* What is particular to prepared commands. Their results are tested with those of lw_execute: see
 * tests/support/prepared.h. */
#include "tests/abi/commands/sample.h"
#include "tests/support/parallel.h"

#include <pthread.h>

static uint64_t prepared[2048];
static uint8_t packed[1 << 14], wanted[sizeof s.data.output];

static lw_status prepare(void *memory, size_t bytes, lw_error *error) {
    return lw_prepare(&s.context, &s.command, s.bytes, memory, bytes, error);
}

static lw_info query(void) {
    lw_info info;
    cr_assert_eq(lw_query(&s.context, &s.command, s.bytes, &info, NULL), LW_OK);
    return info;
}

/* A packed GEMM, from buffer 0 to buffer 1. `wanted` gets its output for the sample's input. */
static void prepare_gemm(void) {
    reset_gemm();
    const size_t bytes = (size_t)query().packed_bytes;
    cr_assert_eq(lw_pack_weights(&s.context, &s.command, s.bytes, packed, sizeof packed, NULL), LW_OK);
    lw_set_packed(&s.command.weights, packed, bytes);
    cr_assert_eq(lw_execute(&s.context, &s.command, s.bytes, NULL), LW_OK);
    memcpy(wanted, s.data.output, sizeof wanted);
    s.command.input.storage.addr = LW_BUFFER(0);
    s.command.output.storage.addr = LW_BUFFER(1);
    cr_assert_eq(prepare(prepared, sizeof prepared, NULL), LW_OK);
}

static void *run_often(void *differs) {
    for (unsigned i = 0; i < 50; i++) {
        uint8_t input[6], output[8];
        memcpy(input, s.data.input, sizeof input);
        const lw_status status = lw_run_prepared(NULL, prepared, (void *[]){input, output}, 2, NULL);
        *(bool *)differs |= status != LW_OK || memcmp(output, wanted, sizeof output) != 0;
    }
    return NULL;
}

Test(prepared, runs_from_several_threads_and_stays_unchanged) {
    static uint64_t before[sizeof prepared / sizeof *prepared];
    prepare_gemm();
    memcpy(before, prepared, sizeof before);
    pthread_t threads[3];
    bool differs[3] = {false};
    for (size_t i = 0; i < 3; i++)
        cr_assert_eq(pthread_create(&threads[i], NULL, run_often, &differs[i]), 0);
    for (size_t i = 0; i < 3; i++) {
        pthread_join(threads[i], NULL);
        cr_expect_not(differs[i]);
    }
    cr_expect_arr_eq(prepared, before, sizeof before);
}

Test(prepared, reads_the_scales_of_its_input_on_every_run) {
    prepare_gemm();
    float scale = 3 * s.command.input.quant.scale;
    const int32_t zero_point = s.command.input.quant.zero_point;
    s.command.input.quant.param_count = 1;
    s.command.input.quant.scale_addr = (uintptr_t)&scale;
    s.command.input.quant.zero_point_addr = (uintptr_t)&zero_point;
    cr_assert_eq(prepare(prepared, sizeof prepared, NULL), LW_OK);
    scale = s.command.input.quant.scale;
    bool differs = false;
    run_often(&differs);
    cr_expect_not(differs);
    lw_error error;
    scale = -1;
    EXPECT_FAILURE(lw_run_prepared(NULL, prepared, (void *[]){s.data.input, s.data.output}, 2, &error), error,
                   LW_INVALID, "input.quant.scale_addr[0] is -1");
}

Test(prepared, a_plan_for_threads_runs_without_them) {
    enum { COUNT = 1 << 18 };
    static uint8_t input[COUNT], output[COUNT];
    lw_context context = LW_CONTEXT_INIT;
    test_workers workers;
    use_shuffled_tasks(&context, &workers, 3, 1);
    memset(input, 7, sizeof input);
    const lw_tensor from = lw_vector(LW_UINT8, input, COUNT), to = lw_vector(LW_UINT8, output, COUNT);
    const lw_binary_command add = lw_make_binary(LW_BINARY_ADD, &from, &from, &to);
    cr_assert_eq(lw_prepare(&context, &add, sizeof add, prepared, sizeof prepared, NULL), LW_OK);
    for (unsigned with_threads = 0; with_threads < 2; with_threads++) {
        memset(output, 0, sizeof output);
        cr_assert_eq(lw_run_prepared(with_threads ? &context : NULL, prepared, NULL, 0, NULL), LW_OK);
        cr_expect(output[0] == 14 && memcmp(output, output + 1, COUNT - 1) == 0);
        cr_expect_eq(workers.calls, with_threads);
    }
}

static void *acquire(void *user, uint64_t address, uint64_t bytes, int writing) {
    (void)bytes, (void)writing, (void)user;
    return (void *)(uintptr_t)address; // NOLINT(performance-no-int-to-ptr)
}

Test(prepared, refusals_when_preparing) {
    lw_error error;
    prepare_gemm();
    memset(prepared, 0, sizeof prepared);
    EXPECT_FAILURE(prepare(NULL, sizeof prepared, &error), error, LW_INVALID, "prepared is NULL");
    EXPECT_FAILURE(prepare((uint8_t *)prepared + 4, sizeof prepared - 4, &error), error, LW_INVALID,
                   "not aligned to 8");
    EXPECT_FAILURE(prepare(prepared, query().prepared_bytes - 1, &error), error, LW_NO_MEMORY,
                   "but the prepared command takes");
    EXPECT_FAILURE(prepare(&s.command, sizeof prepared, &error), error, LW_INVALID,
                   "prepared overlaps the command");
    s.data.scales[1] = -1;
    EXPECT_FAILURE(prepare(prepared, sizeof prepared, &error), error, LW_INVALID,
                   "weights.quant.scale_addr[1] is -1");
    const lw_region everything = {.bytes = UINT64_MAX, .acquire = acquire};
    s.context.regions = &everything;
    s.context.region_count = 1;
    EXPECT_FAILURE(prepare(prepared, sizeof prepared, &error), error, LW_UNSUPPORTED,
                   "regions[0].acquire is set");
    s.command.weights.storage.addr = LW_BUFFER(2);
    EXPECT_FAILURE(prepare(prepared, sizeof prepared, &error), error, LW_INVALID,
                   "packed weights need their own address");
    static const uint64_t zeros[sizeof prepared / sizeof *prepared];
    cr_expect_arr_eq(prepared, zeros, sizeof prepared);
}

Test(prepared, refusals_when_running) {
    static uint64_t moved[sizeof prepared / sizeof *prepared];
    lw_error error;
    prepare_gemm();
    memcpy(moved, prepared, sizeof moved);
    void *buffers[] = {s.data.input, s.data.output};
    EXPECT_FAILURE(lw_run_prepared(NULL, NULL, buffers, 2, &error), error, LW_INVALID,
                   "not where lw_prepare wrote");
    EXPECT_FAILURE(lw_run_prepared(NULL, moved, buffers, 2, &error), error, LW_INVALID,
                   "not where lw_prepare wrote");
    EXPECT_FAILURE(lw_run_prepared(NULL, prepared, NULL, 2, &error), error, LW_INVALID, "buffers is NULL");
    EXPECT_FAILURE(lw_run_prepared(NULL, prepared, NULL, 0, &error), error, LW_INVALID,
                   "output.storage.addr is LW_BUFFER(1), but buffer_count ends before it");
    buffers[0] = NULL;
    EXPECT_FAILURE(lw_run_prepared(NULL, prepared, buffers, 2, &error), error, LW_INVALID,
                   "input.storage.addr is LW_BUFFER(0), but that buffer is NULL");
    buffers[0] = s.data.output + 1;
    EXPECT_FAILURE(lw_run_prepared(NULL, prepared, buffers, 2, &error), error, LW_INVALID,
                   "output.storage overlaps input");
    cr_expect_arr_eq(s.data.output, wanted, sizeof wanted);
}

/* With scratch, a small layer runs without a copy of its plan, and checks its addresses on its own. */
Test(prepared, a_small_layer_with_scratch_refuses_the_same) {
    static uint8_t scratch[1 << 16];
    lw_error error;
    prepare_gemm();
    lw_context context = LW_CONTEXT_INIT;
    context.scratch = scratch;
    context.scratch_bytes = sizeof scratch;
    memset(s.data.output, 0, sizeof wanted);
    cr_assert_eq(lw_run_prepared(&context, prepared, (void *[]){s.data.input, s.data.output}, 2, NULL),
                 LW_OK);
    cr_expect_arr_eq(s.data.output, wanted, 8);
    const struct {
        void *buffers[2];
        const char *text;
    } cases[] = {{{NULL, s.data.output}, "that buffer is NULL"},
                 {{s.data.output + 1, s.data.output}, "output.storage overlaps input"},
                 {{s.data.input, packed + 64}, "output.storage overlaps weights"},
                 {{s.data.input, s.data.scales}, "overlaps the scales at weights"},
                 {{s.data.input, s.data.bias}, "output.storage overlaps bias"},
                 {{scratch + 1, s.data.output}, "context.scratch overlaps input"},
                 {{s.data.input, scratch + 1}, "context.scratch overlaps output"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        EXPECT_FAILURE(lw_run_prepared(&context, prepared, cases[i].buffers, 2, &error), error, LW_INVALID,
                       cases[i].text);
    void *const buffers[] = {s.data.input, s.data.output};
    context.scratch = packed;
    EXPECT_FAILURE(lw_run_prepared(&context, prepared, buffers, 2, &error), error, LW_INVALID,
                   "context.scratch overlaps weights");
    context.scratch = scratch;
    context.scratch_bytes = 8;
    EXPECT_FAILURE(lw_run_prepared(&context, prepared, buffers, 2, &error), error, LW_NO_MEMORY,
                   "context.scratch_bytes is 8");
}

Test(prepared, a_small_depthwise_layer_keeps_its_weights) {
    static uint8_t x[7 * 6 * 100], w[5 * 5 * 100], y[2][7 * 6 * 100], scratch[1 << 18];
    static uint64_t memory[1 << 13];
    for (size_t i = 0; i < sizeof x; i++)
        x[i] = (uint8_t)(i * 37 + i / 11), w[i % sizeof w] = (uint8_t)(i * 91 + i / 7);
    lw_context context = LW_CONTEXT_INIT;
    context.scratch = scratch;
    context.scratch_bytes = sizeof scratch;
    for (unsigned form = 0; form < 3 * 3 * 8; form++) {
        const int64_t channels = (int64_t[]){16, 40, 100}[form % 3], kernel = 1 + form / 3 % 3 * 2;
        const uint32_t stride = 1 + (form / 9 & 1), dtype = form / 9 & 2 ? LW_INT8 : LW_UINT8;
        lw_tensor input = lw_dense(dtype, x, 4, (int64_t[]){1, 7, 6, channels});
        lw_tensor weights = lw_dense(LW_INT8, w, 4, (int64_t[]){channels, kernel, kernel, 1});
        lw_tensor output = lw_dense(dtype, y[0], 4, (int64_t[]){1, 6 / stride + 1, 5 / stride + 1, channels});
        lw_set_scale(&input, 1, 9);
        lw_set_scale(&weights, 1, form / 9 & 4 ? 3 : 0);
        lw_set_scale(&output, 500, 60);
        lw_conv_command conv = lw_make_conv(&input, &weights, NULL, &output);
        conv.groups = (uint32_t)channels;
        for (size_t axis = 0; axis < 2; axis++) {
            conv.stride[axis] = stride;
            conv.pad_before[axis] = conv.pad_after[axis] = (uint32_t)kernel / 2;
        }
        memset(y, 0, sizeof y);
        cr_assert_eq(lw_execute(&context, &conv, sizeof conv, NULL), LW_OK);
        cr_assert_eq(lw_pack_weights(&context, &conv, sizeof conv, packed, sizeof packed, NULL), LW_OK);
        lw_set_packed(&conv.weights, packed, sizeof packed);
        conv.output.storage.addr = LW_BUFFER(0);
        cr_assert_eq(lw_prepare(&context, &conv, sizeof conv, memory, sizeof memory, NULL), LW_OK);
        cr_assert_eq(lw_run_prepared(&context, memory, (void *[]){y[1]}, 1, NULL), LW_OK);
        cr_assert_arr_eq(y[0], y[1], sizeof y[0], "form %u", form);
    }
}
