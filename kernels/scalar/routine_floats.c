/* The routines for the ends of a model that takes or gives floats. No Cortex-M divides floats in vectors. */
#include "kernels/float_mode.h"
#include "kernels/routines.h"
#include "kernels/shared/rounding.h"

/* A NaN gives the lowest result. The fraction that the cast drops is exact. */
LW_INLINE int32_t round_away(float value) {
    const float bounded = value > 0x1p20F ? 0x1p20F : value > -0x1p20F ? value : -0x1p20F;
    const int32_t whole = (int32_t)bounded;
    return whole + (int32_t)(2 * (bounded - (float)whole));
}

static __attribute__((noinline)) void quantize(const lw_map_args *given) {
    const lw_map_args args = *given;
    const float scale = lw_load_f32(&args.scale_bits);
    const size_t bytes = lw_integer_bytes((uint32_t)args.dtype);
    const int32_t low = bytes == 2 ? INT16_MIN : -args.output_flip, high = bytes == 2 ? INT16_MAX : low + 255;
    for (ptrdiff_t row = 0; row < args.rows; row++) {
        const int8_t *input = args.at.input + row * args.input_stride;
        uint8_t *output = (uint8_t *)args.at.output + row * args.output_stride;
        for (int32_t left = args.columns; left; left--, input += 4, output += bytes) {
            const float steps = lw_load_f32(input) / scale;
            const int32_t value =
                args.zero_point +
                (args.rounds_away || steps != steps ? round_away(steps) : lw_round_even(steps));
            lw_store_integer((uint32_t)args.dtype, output, value < low ? low : value > high ? high : value);
        }
    }
}

static __attribute__((noinline)) void dequantize(const lw_map_args *given) {
    const lw_map_args args = *given;
    const float scale = lw_load_f32(&args.scale_bits);
    const size_t bytes = lw_integer_bytes((uint32_t)args.dtype);
    for (ptrdiff_t row = 0; row < args.rows; row++) {
        const uint8_t *input = (const uint8_t *)args.at.input + row * args.input_stride;
        int8_t *output = args.at.output + row * args.output_stride;
        for (int32_t left = args.columns; left; left--, input += bytes, output += 4) {
            const float real =
                (float)(lw_load_integer((uint32_t)args.dtype, input) - args.zero_point) * scale;
            __builtin_memcpy(output, &real, 4);
        }
    }
}

void lw_quantize_routine_scalar(const void *args, void *scratch) {
    const uintptr_t mode = lw_enter_float_mode();
    (void)scratch;
    quantize(args);
    lw_leave_float_mode(mode);
}

void lw_dequantize_routine_scalar(const void *args, void *scratch) {
    const uintptr_t mode = lw_enter_float_mode();
    (void)scratch;
    dequantize(args);
    lw_leave_float_mode(mode);
}
