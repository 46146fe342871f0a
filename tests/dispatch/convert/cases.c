/* Inputs on which other libraries have failed, in every lane and tail position; and the ABI's tile example.
 */
#include "tests/dispatch/convert/trial.h"
#include "tests/support/expect.h"
#include "tests/support/parallel.h"
#include "tests/support/tiers.h"

#include <string.h>

typedef struct known_case {
    uint32_t from, to;
    uint64_t bits, wanted;
    float scale; /* 0: the output is not quantized. */
    int32_t zero_point;
} known_case;

static const known_case known_cases[] = {
    {LW_FP32, LW_INT8, 0x42360000 /* 45.5 */, 6, 7, 0},
    {LW_FP32, LW_INT8, 0x3fc66666 /* 1.55 */, 15, 0.1F, 0},
    {LW_FP32, LW_INT16, 0x3fc66666, 15, 0.1F, 0},
    {LW_FP32, LW_INT8, 0x40200000 /* 2.5 */, 3, 1, 1},
    {LW_FP32, LW_UINT8, 0x40200000, 3, 1, 1},
    {LW_FP32, LW_UINT8, 0x7f800000, 255, 1, 133},
    {LW_FP32, LW_UINT8, 0xff800000, 0, 1, 133},
    {LW_FP32, LW_UINT8, 0x4f800000 /* 2^32 */, 255, 1, 133},
    {LW_FP32, LW_INT8, 0x7fc00000, 0x80, 0.3F, 5},
    {LW_FP32, LW_BF16, 0x3f808000, 0x3f80, 0, 0},
    {LW_FP32, LW_BF16, 0x3f818000, 0x3f82, 0, 0},
    {LW_FP32, LW_BF16, 0x7f7f8000, 0x7f80, 0, 0},
    {LW_FP32, LW_BF16, 0x00010000, 0x0001, 0, 0},
    {LW_FP32, LW_BF16, 0x007fffff, 0x0080, 0, 0},
    {LW_FP32, LW_BF16, 0x7f800001, 0x7fc0, 0, 0},
    {LW_FP32, LW_BF16, 0xffffffff, 0xffff, 0, 0},
    {LW_FP64, LW_BF16, 0x3ff0100000400000 /* 1 + 2^-8 + 2^-30 */, 0x3f81, 0, 0},
    {LW_FP32, LW_FP16, 0x38400000, 0x0300, 0, 0},
    {LW_FP32, LW_FP16, 0x33000000, 0x0000, 0, 0},
    {LW_FP32, LW_FP16, 0x477ff000, 0x7c00, 0, 0},
};

/* The value stands alone among zeros at `place`, or with a place of `count` everywhere. */
static void check_known_case(const lw_context *context, const known_case *known, uint8_t *source,
                             uint8_t *target, size_t count, size_t place) {
    const size_t from = lw_dtype_bytes(known->from), to = lw_dtype_bytes(known->to);
    for (size_t i = 0; i < count; i++)
        memcpy(source + i * from, &(uint64_t){place == count || i == place ? known->bits : 0}, from);
    memset(target, 0x55, count * to);
    const lw_tensor input = lw_vector(known->from, source, (int64_t)count);
    lw_tensor output = lw_vector(known->to, target, (int64_t)count);
    if (known->scale != 0)
        lw_set_scale(&output, known->scale, known->zero_point);
    const lw_convert_command command = lw_make_convert(&input, &output);
    ASSERT_RUNS(context, command);
    for (size_t i = 0; i < count; i++) {
        const uint64_t wanted = place == count || i == place ? known->wanted : (uint64_t)known->zero_point;
        if (memcmp(target + i * to, &wanted, to) != 0)
            cr_assert_fail("case %td on %s: element %zu of %zu is wrong, with the value at %zu",
                           known - known_cases, context->isa, i, count, place);
    }
}

Test(cases, known_values_in_every_lane_and_tail) {
    for (size_t k = 0; k < sizeof known_cases / sizeof *known_cases; k++) {
        for (size_t count = 1; count <= 130; count++) {
            guard_pool pool = {0};
            const guard_side side = (k + count) % 2 ? GUARD_END : GUARD_START;
            uint8_t *source = guard_alloc(&pool, count * lw_dtype_bytes(known_cases[k].from), side);
            uint8_t *target = guard_alloc(&pool, count * lw_dtype_bytes(known_cases[k].to), side);
            FOR_EACH_TIER (context) {
                for (size_t place = count <= 65 ? 0 : count; place <= count; place++)
                    check_known_case(&context, &known_cases[k], source, target, count, place);
            }
            guard_release(&pool);
        }
    }
}

Test(cases, negative_strides) {
    const uint8_t bytes[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11},
                  wanted[] = {3, 2, 1, 0, 7, 6, 5, 4, 11, 10, 9, 8};
    FOR_EACH_TIER (context) {
        uint8_t found[12] = {0};
        const lw_tensor input = lw_strided(LW_UINT8, bytes + 3, 2, (int64_t[]){3, 4}, (int64_t[]){4, -1});
        const lw_tensor output = lw_matrix(LW_UINT8, found, 3, 4);
        const lw_convert_command command = lw_make_convert(&input, &output);
        ASSERT_RUNS(&context, command);
        cr_assert_arr_eq(found, wanted, sizeof wanted);
    }
}

/* At the draft's block length, with nothing readable after it, and with a quantization that is no valid one.
 */
static void run_short_block(const lw_context *context, uint16_t op_type, const lw_tensor *input,
                            const lw_tensor *output) {
    lw_convert_command command = lw_make_convert(input, output);
    command.header.op_type = op_type;
    command.input.quant.scheme = 77;
    guard_pool pool = {0};
    lw_error error;
    cr_assert_eq(lw_execute(context, guard_copy(&pool, &command, 792, GUARD_END), 792, &error), LW_OK, "%s",
                 error.message);
    guard_release(&pool);
}

Test(cases, the_tile_example_both_ways) {
    static const uint8_t wanted[64] = {
        0x01, 0x02, 0x81, 0x82, 0x03, 0x04, 0x83, 0x84, 0x07, 0x08, 0x87, 0x88, 0x09,
        0x0a, 0x89, 0x8a, 0x05, 0x06, 0x85, 0x86, 0x0b, 0x0c, 0x8b, 0x8c, 0,    0,
        0,    0,    0,    0,    0,    0,    0x0d, 0x0e, 0x8d, 0x8e, 0x0f, 0x10, 0x8f,
        0x90, 0,    0,    0,    0,    0,    0,    0,    0,    0x11, 0x12, 0x91, 0x92,
    };
    uint16_t elements[18];
    for (unsigned i = 0; i < 18; i++)
        elements[i] = (uint16_t)((i + 1) | (0x81 + i) << 8);
    FOR_EACH_TIER (context) {
        uint8_t tiles[64];
        uint16_t back[18] = {0};
        memset(tiles, 0xee, sizeof tiles);
        const int64_t sizes[] = {3, 3, 2};
        const lw_tensor plain = lw_dense(LW_INT16, elements, 3, sizes),
                        again = lw_dense(LW_INT16, back, 3, sizes);
        lw_tensor tiled = lw_dense(LW_INT16, tiles, 3, sizes);
        tiled.storage.nbytes = sizeof tiles;
        *set_tiled(&tiled) = (lw_tiled_view){
            .rank = 3, .tile_sizes = {2, 2, 2}, .tile_align_bytes = 16, .flags = LW_BYTE_PLANES};
        run_short_block(&context, LW_OP_TESS, &plain, &tiled);
        cr_assert_arr_eq(tiles, wanted, sizeof wanted);
        run_short_block(&context, LW_OP_DETESS, &tiled, &again);
        cr_assert_arr_eq(back, elements, sizeof back);
    }
}

/* A change of value would show that the numbers went through a float. */
Test(cases, equal_quantization_copies_bits) {
    const int32_t values[] = {INT32_MAX - 1, 16777217}, zeros[] = {0, 0};
    const float scales[] = {0.1F, 3}, same_scales[] = {0.1F, 3};
    int32_t found[2];
    lw_tensor input = lw_vector(LW_INT32, values, 2), output = lw_vector(LW_INT32, found, 2);
    lw_set_axis_scales(&input, 0, scales, NULL);
    lw_set_axis_scales(&output, 0, same_scales, zeros);
    lw_convert_command command = lw_make_convert(&input, &output);
    ASSERT_RUNS(NULL, command);
    cr_assert_arr_eq(found, values, sizeof values);
    /* A query can tell only from the addresses. */
    lw_info info;
    command.output.quant = input.quant;
    cr_assert_eq(lw_query(NULL, &command, sizeof command, &info, NULL), LW_OK);
    cr_expect(strstr(info.kernel, "copy") && !strstr(info.kernel, "cast"), "%s", info.kernel);
}

Test(cases, one_channel_slice_to_another_of_the_same_buffer) {
    FOR_EACH_TIER (context) {
        uint8_t pixels[400][6] = {{0}};
        for (size_t i = 0; i < 1200; i++)
            pixels[i / 3][i % 3] = (uint8_t)(i % 251 + 1);
        const int64_t sizes[] = {400, 3}, strides[] = {6, 1};
        const lw_tensor input = lw_strided(LW_UINT8, pixels, 2, sizes, strides);
        const lw_tensor output = lw_strided(LW_UINT8, &pixels[0][3], 2, sizes, strides);
        const lw_convert_command command = lw_make_convert(&input, &output);
        ASSERT_RUNS(&context, command);
        size_t wrong = 0;
        for (size_t i = 0; i < 1200; i++)
            wrong += pixels[i / 3][i % 3] != i % 251 + 1 || pixels[i / 3][3 + i % 3] != i % 251 + 1;
        cr_assert_eq(wrong, 0);
    }
}

static void last_task_first(void *user, lw_task_fn task, void *argument, size_t count) {
    (void)user;
    while (count--)
        task(argument, count);
}

/* Scales that change every few elements are spread over a buffer, which later blocks use again. Here each row
 * is a long block and a short one, and some tasks start on a short one. */
Test(cases, a_task_may_start_on_a_short_block) {
    enum { ROWS = 36, PIXELS = 1601, CHANNELS = 3, PITCH = PIXELS * CHANNELS + 5 };
    static int8_t source[ROWS][PITCH];
    static float target[ROWS][PIXELS][CHANNELS];
    memset(source, 2, sizeof source);
    for (int64_t rows = 32; rows <= ROWS; rows++) {
        const int64_t sizes[] = {rows, PIXELS, CHANNELS};
        const float scales[] = {(float)rows, (float)rows + 10, (float)rows + 20};
        lw_tensor input = lw_strided(LW_INT8, source, 3, sizes, (int64_t[]){PITCH, CHANNELS, 1});
        const lw_tensor output = lw_dense(LW_FP32, target, 3, sizes);
        lw_set_axis_scales(&input, 2, scales, NULL);
        const lw_convert_command command = lw_make_convert(&input, &output);
        const lw_context context = {sizeof context, .parallel_for = last_task_first, .threads = 2};
        ASSERT_RUNS(&context, command);
        for (int64_t i = 0; i < rows * PIXELS * CHANNELS; i++)
            if (((const float *)target)[i] != 2 * scales[i % CHANNELS])
                cr_assert_fail("%d rows, element %d", (int)rows, (int)i);
    }
}

Test(cases, only_large_jobs_use_the_threads) {
    static float source[1 << 18];
    static uint16_t target[1 << 18];
    for (int64_t count = 1 << 10; count <= 1 << 18; count <<= 8) {
        lw_context context = LW_CONTEXT_INIT;
        test_workers workers;
        use_shuffled_tasks(&context, &workers, 4, 1);
        const lw_tensor input = lw_vector(LW_FP32, source, count), output = lw_vector(LW_BF16, target, count);
        const lw_convert_command command = lw_make_convert(&input, &output);
        ASSERT_RUNS(&context, command);
        cr_assert_eq(workers.calls, count > 1 << 10);
    }
}

Test(cases, a_query_needs_no_addresses_and_names_the_tier) {
    const int64_t sizes[] = {100, 3};
    const lw_tensor input = lw_strided(LW_FP32, NULL, 2, sizes, (int64_t[]){4, 400});
    lw_tensor output = lw_dense(LW_INT8, NULL, 2, sizes);
    lw_set_axis_scales(&output, 1, NULL, NULL);
    const lw_convert_command command = lw_make_convert(&input, &output);
    FOR_EACH_TIER (context) {
        lw_info info;
        cr_assert_eq(lw_query(&context, &command, sizeof command, &info, NULL), LW_OK);
        cr_assert_eq(info.scratch_bytes, 0);
        if (!strstr("avxvnni dotprod i8mm", context.isa)) /* These borrow the casts of a lower tier. */
            cr_assert(kernel_is_of_tier(info.kernel, context.isa), "%s on %s", info.kernel, context.isa);
    }
}
