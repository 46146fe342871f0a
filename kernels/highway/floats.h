/* kernels/shared/floats.h for Highway. */
#ifndef LW_KERNELS_HIGHWAY_FLOATS_H
#define LW_KERNELS_HIGHWAY_FLOATS_H

#include "kernels/highway/halves.h"

#if HWY_TARGET == HWY_SSE4
#define COMPACT_FLOATS
#endif
#define LANES Lanes(Floats())
using floats = Vec<Floats>;
using ints = Vec<Words>;

extern "C" {
#include "kernels/shared/fma.h"
}
#include "kernels/shared/floats.h"

LW_INLINE ints load_halves(const void *source, size_t count) {
    return PromoteTo(Words(), load_up_to(Rebind<uint16_t, Words>(), source, count));
}

LW_INLINE void store_halves(void *target, ints halves, size_t count) {
    store_up_to(Rebind<uint16_t, Words>(), target, low_bits<uint16_t>(halves), count);
}

/* Not inlined, since they serve only the ends of rows. */
static __attribute__((noinline, unused)) floats load_part(const void *source, size_t count) {
    return load_up_to(Floats(), source, count);
}

static __attribute__((noinline, unused)) void store_part(void *target, floats values, size_t count) {
    store_up_to(Floats(), target, values, count);
}

LW_INLINE floats load_floats(const void *source, size_t count) {
    return count == LANES ? load(Floats(), source) : load_part(source, count);
}

LW_INLINE floats load_bf16(const void *source, size_t count) {
    return from_bits(shift_left(load_halves(source, count), 16));
}

LW_INLINE floats load_fp16(const void *source, size_t count) {
    return from_bits(fp32_of_fp16(load_halves(source, count)));
}

LW_INLINE void store_floats(void *target, floats values, size_t count) {
    if (count == LANES)
        store(Floats(), target, values);
    else
        store_part(target, values, count);
}

LW_INLINE void store_bf16(void *target, floats values, size_t count) {
    store_halves(target, bf16_bits_of(values), count);
}

LW_INLINE void store_fp16(void *target, floats values, size_t count) {
    store_halves(target, fp16_of_fp32(bits_of(values), true), count);
}

LW_INLINE void load_pairs(const void *source, floats *firsts, floats *seconds, size_t count) {
    float lanes[2 * MOST_LANES];
    if (count < LANES)
        memset(lanes, 0, sizeof lanes);
    memcpy(lanes, source, 8 * count);
    LoadInterleaved2(Floats(), lanes, *firsts, *seconds);
}

LW_INLINE void store_pairs(void *target, floats firsts, floats seconds, size_t count) {
    float lanes[2 * MOST_LANES];
    StoreInterleaved2(firsts, seconds, Floats(), lanes);
    memcpy(target, lanes, 8 * count);
}

LW_INLINE floats spread(float value) {
    return Set(Floats(), value);
}

LW_INLINE floats add(floats a, floats b) {
    return Add(a, b);
}

LW_INLINE floats subtract(floats a, floats b) {
    return Sub(a, b);
}

LW_INLINE floats multiply(floats a, floats b) {
    return Mul(a, b);
}

LW_INLINE floats divide(floats a, floats b) {
    return Div(a, b);
}

#if HWY_TARGET == HWY_SSE4
/* lw_fma_in_doubles on the two lower lanes. Highway's MulAdd rounds twice here. */
LW_INLINE __m128 fuse_lower_half(__m128 a, __m128 b, __m128 c) {
    const __m128d product = _mm_cvtps_pd(a) * _mm_cvtps_pd(b), addend = _mm_cvtps_pd(c);
    const __m128d sum = product + addend, from_c = sum - product;
    const __m128d lost = (product - (sum - from_c)) + (addend - from_c);
    /* Only the sign of this product counts. It cannot underflow, since both factors are multiples of 2^-298.
     */
    const __m128d side = lost * sum, zero = _mm_setzero_pd();
    const __m128i beyond = _mm_castpd_si128(_mm_cmplt_pd(side, zero));
    const __m128i inexact = beyond | _mm_castpd_si128(_mm_cmpgt_pd(side, zero));
    return _mm_cvtpd_ps(
        _mm_castsi128_pd(_mm_add_epi64(_mm_castpd_si128(sum), beyond) | _mm_srli_epi64(inexact, 63)));
}

static __attribute__((noinline, unused)) __m128 fuse(__m128 a, __m128 b, __m128 c) {
    return _mm_movelh_ps(fuse_lower_half(a, b, c),
                         fuse_lower_half(_mm_movehl_ps(a, a), _mm_movehl_ps(b, b), _mm_movehl_ps(c, c)));
}

LW_INLINE floats multiply_add(floats a, floats b, floats c) {
    return floats{fuse(a.raw, b.raw, c.raw)};
}
#else
LW_INLINE floats multiply_add(floats a, floats b, floats c) {
    return MulAdd(a, b, c);
}
#endif

LW_INLINE floats if_below(floats a, floats b, floats then, floats otherwise) {
    return IfThenElse(Lt(a, b), then, otherwise);
}

LW_INLINE floats if_equal(floats a, floats b, floats then, floats otherwise) {
    return IfThenElse(Eq(a, b), then, otherwise);
}

LW_INLINE floats first_lanes(size_t count, floats then, floats otherwise) {
    return IfThenElse(FirstN(Floats(), count), then, otherwise);
}

LW_INLINE ints spread_int(int32_t value) {
    return Set(Words(), value);
}

LW_INLINE ints bits_of(floats values) {
    return BitCast(Words(), values);
}

LW_INLINE floats from_bits(ints bits) {
    return BitCast(Floats(), bits);
}

LW_INLINE floats to_floats(ints values) {
    return ConvertTo(Floats(), values);
}

LW_INLINE ints round_even(floats values) {
    return NearestInt(values);
}

LW_INLINE ints add_ints(ints a, ints b) {
    return Add(a, b);
}

LW_INLINE ints multiply_ints(ints a, ints b) {
    return Mul(a, b);
}

LW_INLINE ints and_bits(ints a, ints b) {
    return And(a, b);
}

LW_INLINE ints or_bits(ints a, ints b) {
    return Or(a, b);
}

LW_INLINE ints xor_bits(ints a, ints b) {
    return Xor(a, b);
}

LW_INLINE ints shift_left(ints bits, int count) {
    return ShiftLeftSame(bits, count);
}

LW_INLINE ints shift_right(ints bits, int count) {
    return BitCast(Words(), ShiftRightSame(BitCast(RebindToUnsigned<Words>(), bits), count));
}

/* Highway's own sum has no fixed order. */
LW_INLINE float sum_of_lanes(floats values) {
    float lanes[MOST_LANES];
    store_floats(lanes, values, LANES);
    for (size_t half = LANES / 2; half; half /= 2)
        for (size_t lane = 0; lane < half; lane++)
            lanes[lane] += lanes[lane + half];
    return lanes[0];
}

LW_INLINE float greatest_lane(floats values) {
    return GetLane(MaxOfLanes(Floats(), values));
}

#endif
