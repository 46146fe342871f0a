/* A part of routines_template.h: the softmax, with the arithmetic of docs/reference/operations.md. */
#include "kernels/softmax.h"

LW_INLINE ints weights_at(const lw_map_args *args, const int8_t *input, int32_t greatest, lanes live) {
    const ints distance = greatest - (load(LW_UINT8, input, live) ^ args->input_flip);
    return look_up_words(args->at.scales,
                         lesser(greater(distance, spread(LANES > 1 ? 0 : INT32_MIN)), spread(args->radius)));
}

/* Rows are short enough for the sum to stay below 2^31. From 2^28 on, every result of 8 bits is 0. */
LW_INLINE void softmax_row(const lw_map_args *args, const int8_t *input, int8_t *output) {
    const bool to_int16 = args->dtype == LW_INT16;
    const int32_t count = args->columns, most = to_int16 ? 65535 : 255;
    int32_t greatest = 0, sum = 0;
    for (int32_t i = 0; i < count; i += LANES) {
        const lanes live = first_lanes(count - i);
        greatest = greatest_lane(greatest, load(LW_UINT8, input + i, live) ^ args->input_flip, live);
    }
    for (int32_t i = 0; i < count; i += LANES) {
        const lanes live = first_lanes(count - i);
        const ints weights = weights_at(args, input + i, greatest, live);
        sum = add_lanes(sum, ((weights >> (LW_SUM_SHIFT - 1)) + 1) >> 1, live);
    }
    const int spare = __builtin_clz((unsigned)sum), shift = (to_int16 ? 27 : 35) - spare;
    const rescaler share = rescaler_of(
        (int32_t[]){shift > 31 ? 0 : lw_half_reciprocal(sum << (spare - 1)), shift > 31 ? -31 : -shift});
    for (int32_t i = 0; i < count; i += LANES) {
        const lanes live = first_lanes(count - i);
        const ints steps = lesser(rescale(weights_at(args, input + i, greatest, live), share), spread(most));
        if (to_int16)
            store(LW_INT16, output + 2 * (ptrdiff_t)i, steps - 32768, live);
        else
            store(LW_UINT8, output + i, steps ^ args->output_flip, live);
    }
}

void OF_TIER(lw_softmax_routine)(const void *given, void *scratch) {
    const lw_map_args *whole = given;
    /* Unlike the original, a copy cannot change when a byte is stored, so it stays in registers. */
    const lw_map_args args = {.at.scales = whole->at.scales,
                              .columns = whole->columns,
                              .radius = whole->radius,
                              .input_flip = whole->input_flip,
                              .output_flip = whole->output_flip,
                              .dtype = whole->dtype};
    (void)scratch;
    for (ptrdiff_t row = 0; row < whole->rows; row++)
        softmax_row(&args, whole->at.input + row * whole->input_stride,
                    whole->at.output + row * whole->output_stride);
}

/* The weights wait in the output until their sum is known. */
static void wide_softmax_row(const int8_t *input, int8_t *output, int32_t count, rescaler to_position) {
    int32_t greatest = INT16_MIN, sum = 0;
    for (ptrdiff_t i = 0; i < count; i += LANES) {
        const lanes live = first_lanes((int32_t)(count - i));
        greatest = greatest_lane(greatest, load(LW_INT16, input + 2 * i, live), live);
    }
    for (ptrdiff_t i = 0; i < count; i += LANES) {
        const lanes live = first_lanes((int32_t)(count - i));
        const ints position =
            clamped(rescale(load(LW_INT16, input + 2 * i, live) - greatest, to_position), -65535, 0) + 65535;
        const ints base = look_up_halves(lw_exp_table, position >> 7);
        const ints slope = look_up_halves(lw_exp_table + 1, position >> 7) - base;
        const ints weights = base + ((slope * (position & 127) + 64) >> 7);
        store(LW_INT16, output + 2 * i, weights, live);
        sum = add_lanes(sum, weights, live);
    }
    const int spare = __builtin_clz((unsigned)sum), shift = 31 - spare;
    const int32_t scaled = (int32_t)((((uint32_t)sum << (spare - 1)) + (1 << 13)) >> 14);
    const int32_t share = lw_interpolate(lw_reciprocal_table, lw_clamp(scaled - 65536, 0, 65535));
    for (ptrdiff_t i = 0; i < count; i += LANES) {
        const lanes live = first_lanes((int32_t)(count - i));
        const ints shares = (load(LW_INT16, output + 2 * i, live) * share + (1 << (shift - 1))) >> shift;
        store(LW_INT16, output + 2 * i, lesser(shares, spread(INT16_MAX)), live);
    }
}

void OF_TIER(lw_wide_softmax_routine)(const void *given, void *scratch) {
    const lw_map_args *args = given;
    (void)scratch;
    for (ptrdiff_t row = 0; row < args->rows; row++)
        wide_softmax_row(args->at.input + row * args->input_stride,
                         args->at.output + row * args->output_stride, args->columns,
                         rescaler_of(args->multiplier));
}
