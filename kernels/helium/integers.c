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

/* A multiplier with e <= 0, in general registers: there are too few vector ones to hold it. */
typedef struct scalar_rescaler {
    int32_t multiplier, exponent, lowers;
} scalar_rescaler;

LW_INLINE int32x4_t rescale_by_scalars(int32x4_t values, scalar_rescaler by) {
    const int32x4_t high = vqrdmulhq_n_s32(values, by.multiplier);
    return vrshlq_n_s32(vmlaq_n_s32(high, vshrq_n_s32(high, 31), by.lowers), by.exponent);
}

/* Of a sum's terms, the one that is just halved is `b` times `factor`. With a factor of 0 this is a product.
 */
static __attribute__((noinline)) void combine_int16(const int16_t *a, const int16_t *b, int16_t *out,
                                                    size_t count, const scalar_rescaler by[2], int32_t factor,
                                                    lw_bounds bounds) {
    const scalar_rescaler first = by[0], last = by[1];
    const int32x4_t low = vdupq_n_s32(bounds.low), high = vdupq_n_s32(bounds.high);
    for (const int16_t *end = out + count; out != end; a += LANES, b += LANES, out += LANES) {
        const int32x4_t x = vldrhq_s32(a), y = vldrhq_s32(b);
        const int32x4_t raw =
            factor ? vmlaq_n_s32(rescale_by_scalars(vshlq_n_s32(x, 15), first), y, factor) : vmulq_s32(x, y);
        vstrhq_s32(out, vminq_s32(vmaxq_s32(rescale_by_scalars(raw, last), low), high));
    }
}

/* Sums, differences and products of int16 without zero points, as models have them. */
static bool is_usual(const lw_block *block, const lw_integer_stage *stage) {
    bool usual = (stage->kind == LW_INTEGER_PRODUCT ||
                  ((stage->kind == LW_INTEGER_SUM || stage->kind == LW_INTEGER_DIFFERENCE) &&
                   stage->headroom == 15)) &&
                 stage->multipliers[2][1] <= 0 && stage->out.dtype == LW_INT16 && !stage->out.zero_point &&
                 can_access(LW_INT16, (uintptr_t)block->out | (uintptr_t)block->out_stride);
    for (unsigned i = 0; i < 2; i++)
        usual &= stage->in[i].dtype == LW_INT16 && !stage->in[i].zero_point && !block->in[i].repeated &&
                 can_access(LW_INT16, (uintptr_t)block->in[i].data | (uintptr_t)block->in[i].stride);
    return usual;
}

static bool halves(const int32_t multiplier[2]) {
    return multiplier[0] == 1 << 30 && multiplier[1] == 0;
}

/* Where the first term is the halved one, a difference is taken the other way round, and its multiplier
 * negated. */
static void run(const lw_block *block, const lw_integer_stage *stage) {
    const bool sums = stage->kind != LW_INTEGER_PRODUCT, subtracts = stage->kind == LW_INTEGER_DIFFERENCE;
    const unsigned halved = halves(stage->multipliers[1]);
    if (!is_usual(block, stage) || (sums && !halves(stage->multipliers[halved]))) {
        map_integers(block, stage);
        return;
    }
    const int32_t *first = stage->multipliers[!halved], *last = stage->multipliers[2];
    const scalar_rescaler by[] = {{first[0], first[1], first[1] < 0},
                                  {subtracts && !halved ? -last[0] : last[0], last[1], last[1] < 0}};
    const size_t whole = block->columns / LANES * LANES;
    for (size_t row = 0; row < block->rows; row++)
        combine_int16((const void *)lw_block_in(block, !halved, row),
                      (const void *)lw_block_in(block, halved, row), (void *)lw_block_out(block, row), whole,
                      by,
                      !sums       ? 0
                      : subtracts ? -16384
                                  : 16384,
                      stage->bounds);
    lw_block rest = *block;
    rest.in[0].data += 2 * whole, rest.in[1].data += 2 * whole, rest.out += 2 * whole;
    rest.columns -= whole;
    if (rest.columns)
        lw_integers_scalar.run(&rest, stage);
}

const lw_integer_kernel lw_integers_helium = {LW_TIER_HELIUM, run};
const lw_fold_kernel lw_fold_helium = {LW_TIER_HELIUM, fold_integers};
#endif
