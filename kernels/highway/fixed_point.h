/* The two fixed-point roundings of docs/reference/arithmetic.md, with a multiplier and an exponent in each
 * lane. */
#ifndef LW_KERNELS_HIGHWAY_FIXED_POINT_H
#define LW_KERNELS_HIGHWAY_FIXED_POINT_H

#include "kernels/highway/vectors.h"

using Longs = RepartitionToWide<Words>;

LW_INLINE Vec<Words> odd_lanes_down(Vec<Words> lanes) {
    return BitCast(Words(), shift_right_logical<32>(BitCast(Longs(), lanes)));
}

/* The low or the high words of 64-bit results for the even and the odd lanes, back in order. */
LW_INLINE Vec<Words> low_words(Vec<Longs> even, Vec<Longs> odd) {
    return OddEven(BitCast(Words(), ShiftLeft<32>(odd)), BitCast(Words(), even));
}

LW_INLINE Vec<Words> high_words(Vec<Longs> even, Vec<Longs> odd) {
    return OddEven(BitCast(Words(), odd), odd_lanes_down(BitCast(Words(), even)));
}

/* `value` where it fits, and elsewhere the end of the int32 range that has the sign of `sign`. */
LW_INLINE Vec<Words> saturate(Vec<Words> value, Mask<Words> fits, Vec<Words> sign) {
    return IfThenElse(fits, value, Xor(ShiftRight<31>(sign), Set(Words(), INT32_MAX)));
}

/* value * 2^left, saturated. */
LW_INLINE Vec<Words> shift_up(Vec<Words> value, Vec<Words> left) {
    const auto raised = Shl(value, left);
    return saturate(raised, Eq(Shr(raised, left), value), value);
}

/* (value * multiplier + 2^30) >> 31 */
LW_INLINE Vec<Words> doubled_high(Vec<Words> value, Vec<Words> multiplier) {
    const auto nudge = Set(Longs(), 1 << 30);
    const auto even = Add(MulEven(value, multiplier), nudge);
    const auto odd = Add(MulEven(odd_lanes_down(value), odd_lanes_down(multiplier)), nudge);
    return high_words(Add(even, even), Add(odd, odd));
}

/* A shift to the right that rounds. Twice the magnitude fits uint32, and keeps the bit that decides. */
template <class Shift> LW_INLINE Vec<Words> round_half_away(Vec<Words> value, Shift shift) {
    const RebindToUnsigned<Words> sizes;
    const auto twice = shift(ShiftLeft<1>(BitCast(sizes, Abs(value))));
    const auto sign = ShiftRight<31>(value);
    return Sub(Xor(BitCast(Words(), ShiftRight<1>(Add(twice, Set(sizes, 1)))), sign), sign);
}

LW_INLINE Vec<Words> double_round(Vec<Words> value, Vec<Words> multiplier, Vec<Words> exponent,
                                  bool shifts_left) {
    const auto left = Max(exponent, Zero(Words()));
    const auto right = BitCast(RebindToUnsigned<Words>(), Sub(left, exponent));
    const auto high = doubled_high(shifts_left ? shift_up(value, left) : value, multiplier);
    return round_half_away(high, [&](auto twice) { return Shr(twice, right); });
}

/* Rounds half up by keeping one more bit. `shifts` are 30 - exponent, in the even lanes. */
LW_INLINE Vec<Longs> round_products(Vec<Words> value, Vec<Words> multiplier, Vec<Words> shifts) {
    const Longs d;
    const auto twice = Shr(MulEven(value, multiplier), And(BitCast(d, shifts), Set(d, 63)));
    return ShiftRight<1>(Add(twice, Set(d, 1)));
}

/* Without a positive exponent, the result fits int32. */
LW_INLINE Vec<Words> single_round(Vec<Words> value, Vec<Words> multiplier, Vec<Words> exponent,
                                  bool shifts_left) {
    const auto shifts = Sub(Set(Words(), 30), exponent);
    const auto even = round_products(value, multiplier, shifts);
    const auto odd =
        round_products(odd_lanes_down(value), odd_lanes_down(multiplier), odd_lanes_down(shifts));
    const auto low = low_words(even, odd), high = high_words(even, odd);
    return shifts_left ? saturate(low, Eq(ShiftRight<31>(low), high), high) : low;
}

#endif
