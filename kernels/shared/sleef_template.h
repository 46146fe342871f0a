/* The functions that SLEEF serves. Its `cinz` family has no fused multiply-add, and so has the same bits on
 * x86 and Arm. Include a tier's floats.h first, and define SLEEF(name, accuracy, ...) as a call of that
 * family. */
#include "kernels/activation.h"

#include <sleef.h>

/* Turns `floats` into what those functions take. */
#ifndef SLEEF_ARGUMENT
#define SLEEF_ARGUMENT(x) (x)
#endif

LW_INLINE floats sleef_function_of(floats x, uint32_t function, float exponent) {
    switch (function) {
    case LW_FUNCTION_SIN:
        return SLEEF(sin, u35, SLEEF_ARGUMENT(x));
    case LW_FUNCTION_COS:
        return SLEEF(cos, u35, SLEEF_ARGUMENT(x));
    case LW_FUNCTION_LOG:
        return SLEEF(log, u35, SLEEF_ARGUMENT(x));
    default:
        return SLEEF(pow, u10, SLEEF_ARGUMENT(x), SLEEF_ARGUMENT(spread(exponent)));
    }
}

static void call_sleef(const lw_block *block, uint32_t function, float exponent) {
    const size_t columns = block->columns;
    for (size_t row = 0; row < block->rows; row++) {
        const uint8_t *in = lw_block_in(block, 0, row);
        uint8_t *out = lw_block_out(block, row);
        for (size_t at = 0; at < columns; at += LANES) {
            const size_t count = lw_min_size(columns - at, LANES);
            store_floats(out + 4 * at, sleef_function_of(load_floats(in + 4 * at, count), function, exponent),
                         count);
        }
    }
}
