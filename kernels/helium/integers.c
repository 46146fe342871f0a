#include "kernels/fold.h"

#ifdef LW_WITH_HELIUM
#define NARROWER(kind) lw_##kind##_scalar
#define NEEDS_ALIGNMENT true
#define OWN_SHIFTS
#include "kernels/helium/lanes.h"

enum { LANES = 4 };
typedef int32_t ints __attribute__((vector_size(16)));
typedef uint32_t words __attribute__((vector_size(16)));

LW_INLINE ints spread_int(int32_t value) {
    return (ints)vdupq_n_s32(value);
}

LW_INLINE ints lane_numbers(void) {
    return (ints){0, 1, 2, 3};
}

LW_INLINE ints choose(ints mask, ints then, ints otherwise) {
    return (mask & then) | (~mask & otherwise);
}

LW_INLINE ints times(ints a, ints b) {
    return (ints)vqrdmulhq_s32((int32x4_t)a, (int32x4_t)b);
}

#include "kernels/shared/integer_lanes.h"

LW_INLINE ints load_ints(uint32_t dtype, const uint8_t *source) {
    if (dtype == LW_INT16)
        return (ints)vldrhq_s32((const void *)source);
    if (dtype == LW_INT32)
        return (ints)vldrbq_u8(source);
    return dtype == LW_INT8 ? (ints)vldrbq_s32((const int8_t *)source) : (ints)vldrbq_u32(source);
}

LW_INLINE void store_ints(uint32_t dtype, uint8_t *target, ints values) {
    if (dtype == LW_INT16)
        vstrhq_s32((void *)target, (int32x4_t)values);
    else if (dtype == LW_INT32)
        vstrbq_u8(target, (uint8x16_t)values);
    else
        vstrbq_s32((int8_t *)target, (int32x4_t)values);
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
    return vmaxvq_s32(INT32_MIN, (int32x4_t)values);
}

LW_INLINE void look_up_pairs(const uint16_t *table, ints indices, ints *firsts, ints *seconds) {
    *firsts = (ints)vldrhq_gather_shifted_offset_u32(table, (uint32x4_t)indices);
    *seconds = (ints)vldrhq_gather_shifted_offset_u32(table + 1, (uint32x4_t)indices);
}

LW_INLINE ints raised(ints values, ints counts) {
    return (ints)vqshlq_s32((int32x4_t)values, (int32x4_t)counts);
}

/* As in lw_round_twice. */
LW_INLINE ints lowered(ints values, ints counts) {
    return (ints)vrshlq_s32((int32x4_t)(values + ((values & -counts) >> 31)), (int32x4_t)-counts);
}

#include "kernels/shared/fold_template.h"
#include "kernels/shared/integer_template.h"

const lw_integer_kernel lw_integers_helium = {LW_TIER_HELIUM, map_integers};
const lw_fold_kernel lw_fold_helium = {LW_TIER_HELIUM, fold_integers};
#endif
