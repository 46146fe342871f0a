/* The self-test's conversions. */
#include "trial.h"

enum { ELEMENTS = 211 };

static const uint32_t dtypes[] = {LW_INT8,  LW_UINT8, LW_INT16, LW_UINT16, LW_INT32, LW_UINT32,
                                  LW_INT64, LW_BF16,  LW_FP16,  LW_FP32,   LW_FP64};

/* A float output takes only the first two. */
static const uint32_t round_modes[] = {LW_ROUND_TO_EVEN, LW_ROUND_TO_ZERO, LW_ROUND_TO_POS_INF,
                                       LW_ROUND_TO_NEG_INF, LW_ROUND_HALF_AWAY};

static void convert(trial *now, const lw_tensor *input, const lw_tensor *output, uint32_t round_mode) {
    lw_convert_command command = lw_make_convert(input, output);
    command.round_mode = round_mode;
    run_and_hash(now, &command, sizeof command, output);
}

static void convert_every_way(trial *now, const lw_tensor *input, const lw_tensor *output) {
    for (size_t mode = 0; mode < (is_float(output->dtype) ? 2 : COUNT_OF(round_modes)); mode++)
        convert(now, input, output, round_modes[mode]);
}

static void test_quantization(trial *now, uint32_t dtype, uint32_t flags) {
    static const uint32_t floats[] = {LW_FP32, LW_BF16, LW_FP16};
    const lw_tensor reals = DRAW_TENSOR(now, LW_FP32, 5, 43);
    lw_tensor quantized = DRAW_TENSOR(now, dtype, 5, 43), other = DRAW_TENSOR(now, LW_INT8, 5, 43);
    float scales[43];
    int32_t zero_points[43];
    for (size_t i = 0; i < COUNT_OF(scales); i++) {
        scales[i] = draw_scale(now, 0);
        zero_points[i] = (int32_t)draw_below(now, 128);
    }
    draw_eighths(now, reals);
    draw_quantization(now, &other, 0);
    for (int scheme = 0; scheme < 3; scheme++) {
        if (scheme == 0)
            lw_set_scale(&quantized, 0.5F, 3);
        else
            lw_set_axis_scales(&quantized, (uint32_t)scheme - 1, scales, zero_points);
        quantized.flags = flags;
        convert_every_way(now, &reals, &quantized);
        convert(now, &quantized, &other, LW_ROUND_TO_EVEN);
        for (size_t i = 0; i < COUNT_OF(floats); i++) {
            const lw_tensor output = DRAW_TENSOR(now, floats[i], 5, 43);
            convert_every_way(now, &quantized, &output);
        }
    }
}

/* Random bits hold NaNs, infinities and denormals; the eighths hold ties and values that fit. */
void test_numbers(trial *now) {
    const lw_tensor eighths = DRAW_EIGHTHS(now, ELEMENTS);
    for (size_t to = 0; to < COUNT_OF(dtypes); to++) {
        const lw_tensor output = DRAW_TENSOR(now, dtypes[to], ELEMENTS);
        convert_every_way(now, &eighths, &output);
        for (size_t from = 0; from < COUNT_OF(dtypes); from++) {
            const lw_tensor input = DRAW_TENSOR(now, dtypes[from], ELEMENTS);
            convert_every_way(now, &input, &output);
        }
    }
    for (size_t i = 0; i < 3; i++) {
        test_quantization(now, dtypes[i], 0);
        test_quantization(now, dtypes[i], LW_INVERSE_SCALE);
    }
}

/* To a layout, and back. */
static void test_layout(trial *now, const lw_tensor *plain, const char *layout, const int64_t *tile_sizes) {
    lw_tensor laid_out;
    check(lw_lay_out(plain, layout, tile_sizes, &laid_out, &last_error), layout);
    laid_out.storage.addr = (uintptr_t)take_memory(now, laid_out.storage.nbytes);
    const lw_tensor back = draw_tensor(now, LW_FP32, 4, plain->logical.sizes);
    convert(now, plain, &laid_out, LW_ROUND_DEFAULT);
    convert(now, &laid_out, &back, LW_ROUND_DEFAULT);
}

void test_layouts(trial *now) {
    static const char *const layouts[] = {"NCHW", "WHNC", "NHWC4", "NC8HW8", "HCWNC16", "NHW16C4WC"};
    static const uint32_t widths[] = {LW_UINT8, LW_BF16, LW_FP32};
    static const int64_t channels[] = {3, 4, 37};
    for (size_t i = 0; i < COUNT_OF(widths) * COUNT_OF(channels); i++) {
        const int64_t count = channels[i / COUNT_OF(widths)];
        const lw_tensor plain = DRAW_TENSOR(now, widths[i % COUNT_OF(widths)], 1, 5, 19, count);
        for (size_t layout = 0; layout < COUNT_OF(layouts); layout++)
            test_layout(now, &plain, layouts[layout], NULL);
        test_layout(now, &plain, "SIMA", (const int64_t[]){1, 2, 8, count});
    }
}
