/* BF16 and FP16 in int32 lanes. Highway's own conversions round differently from target to target. */
#ifndef LW_KERNELS_HIGHWAY_HALVES_H
#define LW_KERNELS_HIGHWAY_HALVES_H

#include "kernels/highway/vectors.h"

enum : int32_t {
    MAGNITUDE = 0x7fffffff,
    FP32_INFINITY = 0x7f800000,
    FP16_REBIAS = (127 - 15) << 23,
    FP16_LEAST_NORMAL = (127 - 14) << 23
};

/* Drops `bits` bits of a magnitude. */
template <int bits, class V> LW_INLINE V shorten(V value, bool to_even) {
    const DFromV<V> d;
    if (to_even)
        value =
            Add(Add(value, Set(d, (1 << (bits - 1)) - 1)), And(shift_right_logical<bits>(value), Set(d, 1)));
    return shift_right_logical<bits>(value);
}

template <class V> LW_INLINE V bf16_of_fp32(V bits, bool to_even) {
    const DFromV<V> d;
    return IfThenElse(Gt(And(bits, Set(d, MAGNITUDE)), Set(d, FP32_INFINITY)),
                      Or(shift_right_logical<16>(bits), Set(d, 0x40)), shorten<16>(bits, to_even));
}

template <class V> LW_INLINE V fp16_of_fp32(V bits, bool to_even) {
    const DFromV<V> d;
    const RebindToFloat<DFromV<V>> floats;
    const V size = And(bits, Set(d, MAGNITUDE));
    /* The last place of 0.5 is that of a denormal FP16, so this addition rounds to one. */
    const auto half = Set(floats, 0.5F), shifted = Add(BitCast(floats, size), half);
    V small = Sub(BitCast(d, shifted), BitCast(d, half));
    V large = Min(shorten<13>(Sub(size, Set(d, FP16_REBIAS)), to_even), Set(d, to_even ? 0x7c00 : 0x7bff));
    if (!to_even) {
        small = Add(small, VecFromMask(d, Gt(BitCast(d, Sub(shifted, half)), size)));
        large = Sub(large, VecFromMask(d, Gt(size, Set(d, FP32_INFINITY - 1))));
    }
    const V payload = Or(And(ShiftRight<13>(size), Set(d, 0x1ff)), Set(d, 0x200));
    large = Or(large, IfThenElseZero(Gt(size, Set(d, FP32_INFINITY)), payload));
    return Or(IfThenElse(Lt(size, Set(d, FP16_LEAST_NORMAL)), small, large),
              shift_right_logical<16>(Xor(bits, size)));
}

template <class V> LW_INLINE V fp32_of_fp16(V bits) {
    const DFromV<V> d;
    const RebindToFloat<DFromV<V>> floats;
    const V size = And(bits, Set(d, 0x7fff));
    const V small = BitCast(d, Mul(ConvertTo(floats, size), Set(floats, 0x1p-24F)));
    V large = Add(ShiftLeft<13>(size), Set(d, FP16_REBIAS));
    large = Or(large, IfThenElseZero(Gt(size, Set(d, 0x7bff)), Set(d, FP32_INFINITY)));
    large = Or(large, IfThenElseZero(Gt(size, Set(d, 0x7c00)), Set(d, 0x400000)));
    return Or(IfThenElse(Lt(size, Set(d, 0x400)), small, large), ShiftLeft<16>(Xor(bits, size)));
}

#endif
