#include "kernels/neon/lanes.h"

/* NEON's own maximum and minimum treat NaNs and zeros otherwise than a comparison does. */
LW_INLINE floats greater_of(floats a, floats b) {
    return (floats)choose(a > b, (ints)a, (ints)b);
}

LW_INLINE floats lesser_of(floats a, floats b) {
    return (floats)choose(a < b, (ints)a, (ints)b);
}

LW_INLINE floats load_floats(const uint8_t *source, size_t count, float fill) {
    if (count == LANES)
        return (floats)vld1q_u8(source);
    return (floats){lw_load_f32(source), count > 1 ? lw_load_f32(source + 4) : fill,
                    count > 2 ? lw_load_f32(source + 8) : fill, fill};
}

LW_INLINE float greatest_lane(floats values) {
    return vmaxvq_f32((float32x4_t)values);
}

#include "kernels/shared/extremes_template.h"

const lw_extremes_kernel lw_extremes_neon = {LW_TIER_NEON, extremes};

#ifdef LW_WITH_SLEEF
#include <sleef.h>

LW_INLINE void store_floats(uint8_t *target, floats values, size_t count) {
    if (count == LANES) {
        vst1q_u8(target, (uint8x16_t)values);
        return;
    }
    LW_UNROLL
    for (size_t lane = 0; lane < LANES - 1; lane++)
        if (lane < count)
            memcpy(target + 4 * lane, &(float){values[lane]}, 4);
}

LW_INLINE float sum_of_lanes(floats values) {
    return vaddv_f32(vadd_f32(vget_low_f32((float32x4_t)values), vget_high_f32((float32x4_t)values)));
}

LW_INLINE floats exponential(floats x) {
    return (floats)Sleef_cinz_expf4_u10advsimdnofma((float32x4_t)x);
}

#include "kernels/shared/float_template.h"

const lw_float_kernel lw_float_neon = {LW_TIER_NEON, activate, softmax};
#endif
