/* Casts to and from float32, in whole vectors of any length. */
#include "kernels/highway/convert.h"
#include "kernels/highway/halves.h"

namespace {

using AllWords = ScalableTag<int32_t>;
using AllFloats = RebindToFloat<AllWords>;
using AllDoubles = ScalableTag<double>;
using VI = Vec<AllWords>;
using VF = Vec<AllFloats>;
constexpr AllWords words;
constexpr AllFloats floats;

template <unsigned dtype> struct Stored {
    using T = uint16_t;
};
template <> struct Stored<LW_INT8> {
    using T = int8_t;
};
template <> struct Stored<LW_UINT8> {
    using T = uint8_t;
};
template <> struct Stored<LW_INT16> {
    using T = int16_t;
};

LW_INLINE VF scaled(VF value, VF scale, const lw_cast &cast) {
    return cast.divide ? Div(value, scale) : Mul(value, scale);
}

/* The difference has 33 bits. Its magnitude converts in two exact halves, whose sum rounds once. */
LW_INLINE VF long_difference(VI stored, VI zero) {
    const VI size = Sub(Max(stored, zero), Min(stored, zero));
    const VF high = Mul(ConvertTo(floats, shift_right_logical<16>(size)), Set(floats, 0x1p16F));
    const VF sum = Add(high, ConvertTo(floats, And(size, Set(words, 0xffff))));
    return Or(sum, BitCast(floats, IfThenElseZero(Lt(stored, zero), Set(words, INT32_MIN))));
}

template <unsigned dtype> LW_INLINE VF widen(const uint8_t *source, VF scale, VI zero, const lw_cast &cast) {
    if (lw_cast_bytes(dtype) == 4) {
        const VI flip = Set(words, dtype == LW_UINT32 ? INT32_MIN : 0), stored = load(words, source);
        if (dtype == LW_INT32 && !cast.zero_points)
            return scaled(ConvertTo(floats, stored), scale, cast);
        return scaled(long_difference(Xor(stored, flip), Xor(zero, flip)), scale, cast);
    }
    const VI stored = PromoteTo(words, load(Rebind<typename Stored<dtype>::T, AllWords>(), source));
    if (!lw_is_scaled(dtype))
        return BitCast(floats, dtype == LW_BF16 ? ShiftLeft<16>(stored) : fp32_of_fp16(stored));
    return scaled(ConvertTo(floats, Sub(stored, zero)), scale, cast);
}

/* Corrects the nearest whole number. Ties to even are left for the conversion to an integer. */
LW_INLINE VF round_directed(VF value, unsigned mode) {
    if (mode == LW_ROUND_TO_EVEN)
        return value;
    const VF near = Round(value), one = Set(floats, 1), outward = CopySignToAbs(one, value);
    if (mode == LW_ROUND_TO_POS_INF)
        return Add(near, IfThenElseZero(Lt(near, value), one));
    if (mode == LW_ROUND_TO_NEG_INF)
        return Sub(near, IfThenElseZero(Gt(near, value), one));
    if (mode == LW_ROUND_TO_ZERO)
        return Sub(near, IfThenElseZero(Gt(Abs(near), Abs(value)), outward));
    return Add(near, IfThenElseZero(Eq(Sub(Abs(value), Abs(near)), Set(floats, 0.5F)), outward));
}

/* clamp(round(value) + zero) in int32. A magnitude of 2^32 - 1 is enough to reach either end. */
LW_INLINE VI long_sum(VF value, VI zero) {
    const VF size = Abs(value), top = Set(floats, 0x1p31F);
    const VI sign = Set(words, INT32_MIN);
    const VI lowered =
        IfThenElse(RebindMask(words, Lt(size, top)), Xor(NearestInt(size), sign), NearestInt(Sub(size, top)));
    const VI steps = Xor(lowered, sign), up = Add(zero, steps), down = Sub(zero, steps);
    const VI sum = IfThenElse(RebindMask(words, Gt(value, Zero(floats))),
                              IfThenElse(Lt(up, zero), Set(words, INT32_MAX), up),
                              IfThenElse(Gt(down, zero), sign, down));
    return IfThenElse(RebindMask(words, Eq(value, value)), sum, sign);
}

template <unsigned dtype>
LW_INLINE void narrow(VF value, uint8_t *target, VF scale, VI zero, const lw_cast &cast) {
    if (!lw_is_scaled(dtype)) {
        const VI bits = BitCast(words, value);
        const bool to_even = cast.round_mode == LW_ROUND_TO_EVEN;
        const Rebind<uint16_t, AllWords> halves;
        store(halves, target,
              DemoteTo(halves, dtype == LW_BF16 ? bf16_of_fp32(bits, to_even) : fp16_of_fp32(bits, to_even)));
        return;
    }
    value = round_directed(scaled(value, scale, cast), cast.round_mode);
    if (dtype == LW_INT32 && !cast.zero_points) {
        store(words, target, NearestInt(Max(value, Set(floats, -0x1p31F))));
    } else if (lw_cast_bytes(dtype) == 4) {
        const VI flip = Set(words, dtype == LW_UINT32 ? INT32_MIN : 0);
        store(words, target, Xor(long_sum(value, Xor(zero, flip)), flip));
    } else {
        const Rebind<typename Stored<dtype>::T, AllWords> stored;
        const VF limit = Set(floats, LW_PAST_SHORT_INTEGERS);
        store(stored, target, DemoteTo(stored, round_between(value, Neg(limit), limit, zero)));
    }
}

/* RISC-V converts every NaN to the same one, so there the sign and the payload are put back. */
LW_INLINE void cast_doubles(const uint8_t *source, uint8_t *target, bool to_float) {
    const AllDoubles doubles;
    const Rebind<float, AllDoubles> singles;
    const RebindToUnsigned<AllDoubles> wide;
    constexpr bool loses_payloads = HWY_TARGET == HWY_RVV;
    if (to_float) {
        const auto value = load(doubles, source);
        auto result = DemoteTo(singles, value);
        if (loses_payloads) {
            const auto bits = BitCast(wide, value);
            const auto kept = Or(And(ShiftRight<32>(bits), Set(wide, 1U << 31)),
                                 And(ShiftRight<29>(bits), Set(wide, 0x7fffff)));
            result = Or(result, IfThenElseZero(IsNaN(result), BitCast(singles, low_bits<uint32_t>(kept))));
        }
        store(singles, target, result);
    } else {
        auto result = PromoteTo(doubles, load(singles, source));
        if (loses_payloads) {
            const auto bits = PromoteTo(wide, load(Rebind<uint32_t, AllDoubles>(), source));
            const auto kept = Or(ShiftLeft<63>(ShiftRight<31>(bits)), ShiftLeft<29>(bits));
            result = Or(result, IfThenElseZero(IsNaN(result), BitCast(doubles, kept)));
        }
        store(doubles, target, result);
    }
}

template <unsigned dtype, bool to_float>
LW_INLINE void cast_vector(const uint8_t *source, uint8_t *target, size_t at, VF scale, VI zero,
                           const lw_cast &cast) {
    source += at * (to_float ? lw_cast_bytes(dtype) : 4);
    target += at * (to_float ? 4 : lw_cast_bytes(dtype));
    if (lw_is_scaled(dtype) && cast.per_element) {
        scale = load(floats, cast.scales + 4 * at);
        zero = cast.zero_points ? load(words, cast.zero_points + 4 * at) : zero;
    }
    if (dtype == LW_FP64)
        cast_doubles(source, target, to_float);
    else if (to_float)
        store(floats, target, widen<dtype>(source, scale, zero, cast));
    else
        narrow<dtype>(load(floats, source), target, scale, zero, cast);
}

LW_INLINE size_t lanes_of(unsigned dtype) {
    return dtype == LW_FP64 ? Lanes(AllDoubles()) : Lanes(words);
}

template <unsigned dtype, bool to_float>
LW_INLINE void each_row(const lw_rows *rows, lw_cast all, unsigned /*dtype*/, bool /*to_float*/, bool plain) {
    const lw_rows r = *rows;
    const size_t lanes = lanes_of(dtype), count = lw_vector_count(rows, lanes);
    /* Only loops of a few instructions gain from unrolling. */
    const size_t unrolled = dtype == LW_BF16 || (to_float && dtype != LW_FP16 && dtype != LW_UINT32) ? 4 : 2;
    for (ptrdiff_t row = 0; row < static_cast<ptrdiff_t>(r.rows); row++) {
        const lw_cast cast = lw_cast_of_row(all, row);
        const uint8_t *source = r.source + row * r.source_stride;
        uint8_t *target = r.target + row * r.target_stride;
        const VF scale = Set(floats, lw_load_f32(cast.scales));
        const VI zero = Set(words, cast.zero_points ? lw_load_i32(cast.zero_points) : 0);
        size_t at = 0;
        for (; plain && at + unrolled * lanes <= count; at += unrolled * lanes) {
            LW_UNROLL
            for (size_t v = 0; v < unrolled; v++)
                cast_vector<dtype, to_float>(source, target, at + v * lanes, scale, zero, cast);
        }
        for (; at < count; at += lanes)
            cast_vector<dtype, to_float>(source, target, lw_min_size(at, count - lanes), scale, zero, cast);
    }
}

template <unsigned dtype, bool to_float> LW_INLINE void cast_rows(const lw_rows *rows, const void *detail) {
    const lw_cast *cast = static_cast<const lw_cast *>(detail);
    lw_cast_in_forms(rows, cast, dtype, to_float, each_row<dtype, to_float>);
    lw_finish_cast(rows, cast, lw_vector_count(rows, lanes_of(dtype)), dtype, to_float);
}

} // namespace

#define KERNELS(dtype)                                                                                       \
    LW_CONVERT_FN(from_##dtype) {                                                                            \
        cast_rows<LW_##dtype, true>(rows, detail);                                                           \
    }                                                                                                        \
    LW_CONVERT_FN(to_##dtype) {                                                                              \
        cast_rows<LW_##dtype, false>(rows, detail);                                                          \
    }

LW_VECTOR_DTYPES(KERNELS)
