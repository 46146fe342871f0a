#define NARROWER(kind) lw_##kind##_scalar
#define OWN_SHIFTS
#include "kernels/neon/lanes.h"

#include "kernels/shared/integer_lanes.h"

LW_INLINE ints load_ints(uint32_t dtype, const uint8_t *source) {
    if (dtype == LW_INT16)
        return (ints)vmovl_s16(vreinterpret_s16_u8(vld1_u8(source)));
    if (dtype == LW_INT32)
        return (ints)vld1q_u8(source);
    const int8x8_t four = vreinterpret_s8_s32(vdup_n_s32(lw_load_i32(source)));
    const ints values = (ints)vmovl_s16(vget_low_s16(vmovl_s8(four)));
    return dtype == LW_INT8 ? values : values & 0xff;
}

LW_INLINE void store_ints(uint32_t dtype, uint8_t *target, ints values) {
    const uint8x8_t halves = vreinterpret_u8_s16(vmovn_s32((int32x4_t)values));
    if (dtype == LW_INT16)
        vst1_u8(target, halves);
    else if (dtype == LW_INT32)
        vst1q_u8(target, (uint8x16_t)values);
    else
        memcpy(target, &(uint32_t){vget_lane_u32(vreinterpret_u32_u8(vuzp1_u8(halves, halves)), 0)}, 4);
}

LW_INLINE ints max_ints(ints a, ints b) {
    return (ints)vmaxq_s32((int32x4_t)a, (int32x4_t)b);
}

LW_INLINE ints min_ints(ints a, ints b) {
    return (ints)vminq_s32((int32x4_t)a, (int32x4_t)b);
}

LW_INLINE ints abs_ints(ints values) {
    return (ints)vabsq_s32((int32x4_t)values);
}

LW_INLINE int32_t sum_of_int_lanes(ints values) {
    return vaddvq_s32((int32x4_t)values);
}

LW_INLINE int32_t greatest_int_lane(ints values) {
    return vmaxvq_s32((int32x4_t)values);
}

LW_INLINE ints raised(ints values, ints counts) {
    return (ints)vqshlq_s32((int32x4_t)values, (int32x4_t)counts);
}

/* The rounding shift takes ties up, so a negative number that is shifted at all is first lowered by 1. */
LW_INLINE ints lowered(ints values, ints counts) {
    return (ints)vrshlq_s32((int32x4_t)(values + ((values & -counts) >> 31)), (int32x4_t)-counts);
}

#include "kernels/shared/pairs_template.h"

#include "kernels/shared/fold_template.h"
#include "kernels/shared/integer_template.h"

const lw_integer_kernel lw_integers_neon = {LW_TIER_NEON, map_integers};
const lw_fold_kernel lw_fold_neon = {LW_TIER_NEON, fold_integers};
