#include "kernels/shared/rounding.h"
#include "kernels/shared/routine_one_lane.h"

#define OF_TIER(name) name##_scalar
#define COPY lw_copy_routine_scalar
#define dot dot_singly
#define finish_rows finish_raising

typedef struct rescaler {
    int32_t multiplier, exponent;
} rescaler;

LW_INLINE rescaler rescaler_of(const int32_t pair[2]) {
    return (rescaler){pair[0], pair[1]};
}

LW_INLINE ints rescale(ints value, rescaler by) {
    return lw_double_round(value, by.multiplier, by.exponent);
}

LW_INLINE ints rescale_each(ints value, const int32_t pair[2], bool rounds_once) {
    if (!rounds_once || pair[1] >= 0)
        return lw_double_round(value, pair[0], pair[1]);
    return (int32_t)(((int64_t)value * pair[0] + ((int64_t)1 << (30 - pair[1]))) >> (31 - pair[1]));
}

LW_INLINE ints add_saturating(ints value, int32_t addend) {
    return lw_clamp((int64_t)value + addend, INT32_MIN, INT32_MAX);
}

LW_INLINE ints within_int16(ints value) {
    return lesser(greater(value, INT16_MIN), INT16_MAX);
}

static void pick(const int8_t *a, const int8_t *b, int8_t *output, int32_t bytes, uint32_t dtype,
                 bool takes_greater) {
    for (ptrdiff_t at = 0; at < bytes; at += (ptrdiff_t)lw_integer_bytes(dtype))
        store(dtype, output + at,
              load(dtype,
                   ((load(dtype, a + at, true) > load(dtype, b + at, true)) == takes_greater ? a : b) + at,
                   true),
              true);
}

#include "kernels/shared/routines_template.h"
