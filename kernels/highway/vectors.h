/* What the tier's files share. They keep to what Highway 1.0.3 offers, and to what vectors of unknown size
 * allow: no operators, and no vectors in arrays or structs. */
#ifndef LW_KERNELS_HIGHWAY_VECTORS_H
#define LW_KERNELS_HIGHWAY_VECTORS_H

#include "kernels/common.h"

#include <hwy/highway.h>

#if HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128
#error "Highway has no vectors for this compiler and these flags"
#endif

using namespace hwy::HWY_NAMESPACE;

/* At least 4 lanes, and no more than a panel has columns. */
using Words = CappedTag<int32_t, 16>;
using Floats = RebindToFloat<Words>;
using Bytes16 = FixedTag<uint8_t, 16>;

/* Memory is always accessed as bytes, since RISC-V may trap on unaligned elements. The tag must be handed
 * down, never taken from DFromV: on RISC-V, that forgets a cap on the lanes. */
template <class D> LW_INLINE Vec<D> load(D d, const void *source) {
    return BitCast(d, LoadU(Repartition<uint8_t, D>(), static_cast<const uint8_t *>(source)));
}

template <class D> LW_INLINE void store(D /*d*/, void *target, Vec<D> value) {
    const Repartition<uint8_t, D> bytes;
    StoreU(BitCast(bytes, value), bytes, static_cast<uint8_t *>(target));
}

/* Copies fewer than 64 bytes. A call to memcpy would cost a loop all of its vector registers. */
LW_OUTLINE void copy_part(void *target, const void *source, size_t bytes) {
    size_t at = 0;
    LW_UNROLL
    for (int bit = 5; bit >= 0; bit--) {
        if (bytes >> bit & 1) {
            memcpy(static_cast<uint8_t *>(target) + at, static_cast<const uint8_t *>(source) + at, 1U << bit);
            at += 1U << bit;
        }
    }
}

/* Only the first `count` lanes, if there are more. */
template <class D> LW_INLINE void store_up_to(D d, void *target, Vec<D> value, size_t count) {
    if (HWY_LIKELY(count >= Lanes(d))) {
        store(d, target, value);
        return;
    }
    TFromD<D> lanes[MaxLanes(D())];
    store(d, lanes, value);
    copy_part(target, lanes, count * sizeof *lanes);
}

/* The other lanes get bytes of `fill`. */
template <class D> LW_INLINE Vec<D> load_up_to(D d, const void *source, size_t count, uint8_t fill = 0) {
    if (HWY_LIKELY(count >= Lanes(d)))
        return load(d, source);
    TFromD<D> lanes[MaxLanes(D())];
    memset(lanes, fill, sizeof lanes);
    copy_part(lanes, source, count * sizeof *lanes);
    return load(d, lanes);
}

/* The low bits of each lane, as an unsigned T. */
template <class T, class V> LW_INLINE auto low_bits(V value) {
    return TruncateTo(Rebind<T, DFromV<V>>(), BitCast(RebindToUnsigned<DFromV<V>>(), value));
}

template <class D> LW_INLINE void store_low_bytes(D /*d*/, uint8_t *target, Vec<D> lanes, size_t count) {
    store_up_to(Rebind<uint8_t, D>(), target, low_bits<uint8_t>(lanes), count);
}

/* Up to `count` uint8, or with a flip of 128 int8. */
LW_INLINE Vec<Words> load_byte_values(const uint8_t *source, size_t count, uint8_t flip) {
    const auto flips = Set(Words(), flip);
    return Sub(Xor(PromoteTo(Words(), load_up_to(Rebind<uint8_t, Words>(), source, count)), flips), flips);
}

template <int bits, class V> LW_INLINE V shift_right_logical(V value) {
    const DFromV<V> d;
    return BitCast(d, ShiftRight<bits>(BitCast(RebindToUnsigned<DFromV<V>>(), value)));
}

/* Each int32 lane is two int16. Gives the sum of their two products. */
template <class V> LW_INLINE V dot_pairs(V a, V b) {
    const DFromV<V> d;
    const RepartitionToNarrow<DFromV<V>> halves;
#if HWY_TARGET == HWY_RVV
    return WidenMulPairwiseAdd(d, BitCast(halves, a), BitCast(halves, b));
#else
    V odd = Zero(d);
    const V even = ReorderWidenMulAccumulate(d, BitCast(halves, a), BitCast(halves, b), Zero(d), odd);
    return RearrangeToOddPlusEven(even, odd);
#endif
}

/* Bytes 0 and 2 of each int32 lane, or 1 and 3, as two signed int16. */
template <bool odd, class V> LW_INLINE V signed_pairs(V lanes) {
    const auto halves = BitCast(RepartitionToNarrow<DFromV<V>>(), lanes);
    return BitCast(DFromV<V>(), ShiftRight<8>(odd ? halves : ShiftLeft<8>(halves)));
}

/* Interleaves two vectors in units of T: `a` gets the lower halves, and `b` the upper ones. */
template <class T> LW_INLINE void zip(Vec<Bytes16> &a, Vec<Bytes16> &b) {
    const Repartition<T, Bytes16> d;
    const auto x = BitCast(d, a), y = BitCast(d, b);
    a = BitCast(Bytes16(), InterleaveLower(d, x, y));
    b = BitCast(Bytes16(), InterleaveUpper(d, x, y));
}

template <class T>
LW_INLINE void zip_four(Vec<Bytes16> &a, Vec<Bytes16> &b, Vec<Bytes16> &c, Vec<Bytes16> &d) {
    zip<T>(a, c);
    zip<T>(b, d);
    zip<T>(a, b);
    zip<T>(c, d);
}

/* Rounds to even after clamping to whole bounds below 2^22, and adds `offset`. Adding 1.5 * 2^23 leaves no
 * bits for a fraction. On x86 and on RISC-V, Max turns a NaN into its second operand. */
template <class VF, class VI> LW_INLINE VI round_between(VF value, VF low, VF high, VI offset) {
    const DFromV<VI> d;
    const VF shifted = Add(Min(Max(value, low), high), Set(DFromV<VF>(), 0x1.8p23F));
    return Add(BitCast(d, shifted), Sub(offset, Set(d, 0x4b400000)));
}

#endif

/* Clang 19 forgets this when the header is precompiled. */
#if defined(__riscv_v) && defined(__clang__)
#pragma clang riscv intrinsic vector
#endif
