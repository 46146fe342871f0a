/* The vector form of kernels/scalar/binary.c. */
extern "C" {
#include "kernels/binary.h"
}
#include "kernels/highway/fixed_point.h"

namespace {

using V = Vec<Words>;
using VF = Vec<Floats>;
constexpr Words d;
constexpr Floats floats;

#if HWY_NATIVE_FMA
LW_INLINE VF multiply_add(VF a, float b, VF c) {
    return MulAdd(a, Set(floats, b), c);
}

bool sums_round_once(const lw_binary_stage & /*stage*/) {
    return true;
}
#else
LW_INLINE VF multiply_add(VF a, float b, VF c) {
    const Half<Floats> half;
    const RepartitionToWide<Floats> doubles;
    const auto in_doubles = [=](auto x, auto z) {
        return DemoteTo(half, MulAdd(PromoteTo(doubles, x), Set(doubles, b), PromoteTo(doubles, z)));
    };
    return Combine(floats, in_doubles(UpperHalf(half, a), UpperHalf(half, c)),
                   in_doubles(LowerHalf(half, a), LowerHalf(half, c)));
}

/* Every term is a multiple of the last place of the least, which is above least / 2^24. So a sum below
 * least * 2^29 is exact in a double. */
bool sums_round_once(const lw_binary_stage &stage) {
    const float constant = __builtin_fabsf(stage.constant), ratio = HWY_MIN(stage.ratios[0], stage.ratios[1]);
    const float least = constant == 0 ? ratio : HWY_MIN(ratio, constant);
    return 255 * (stage.ratios[0] + stage.ratios[1]) + constant < least * 0x1p28F;
}
#endif

LW_INLINE V rescale(V value, const int32_t multiplier[2]) {
    const int left = HWY_MAX(multiplier[1], 0), right = left - multiplier[1];
    if (left) {
        const V raised = ShiftLeftSame(value, left);
        value = saturate(raised, Eq(ShiftRightSame(raised, left), value), value);
    }
    const V high = doubled_high(value, Set(d, multiplier[0]));
    return round_half_away(high, [=](auto twice) { return ShiftRightSame(twice, right); });
}

template <lw_binary_kind kind> LW_INLINE V result(const lw_binary_stage &stage, V a, V b) {
    const V low = Set(d, stage.bounds.low), high = Set(d, stage.bounds.high),
            zero = Set(d, stage.out.zero_point);
    const V x = Sub(a, Set(d, stage.in[0].zero_point)), y = Sub(b, Set(d, stage.in[1].zero_point));
    if (kind == LW_ADD_FLOAT || kind == LW_MULTIPLY_FLOAT) {
        const VF constant = Set(floats, stage.constant);
        const VF real = kind == LW_ADD_FLOAT
                            ? multiply_add(ConvertTo(floats, a), stage.ratios[0],
                                           multiply_add(ConvertTo(floats, b), stage.ratios[1], constant))
                            : Add(Mul(ConvertTo(floats, Mul(x, y)), Set(floats, stage.ratios[0])), constant);
        return round_between(real, ConvertTo(floats, low), ConvertTo(floats, high), Zero(d));
    }
    const V raw = kind == LW_MULTIPLY_FIXED
                      ? Mul(x, y)
                      : Add(rescale(ShiftLeft<LW_ADD_HEADROOM>(x), stage.multipliers[0]),
                            rescale(ShiftLeft<LW_ADD_HEADROOM>(y), stage.multipliers[1]));
    return Add(Clamp(rescale(raw, stage.multipliers[2]), Sub(low, zero), Sub(high, zero)), zero);
}

LW_INLINE V input(const uint8_t *row, bool repeated, size_t at, size_t end, uint8_t flip) {
    return repeated ? Set(d, lw_byte_value(*row, flip)) : load_byte_values(row + at, end - at, flip);
}

template <lw_binary_kind kind> void run_as(const lw_block *given, const lw_binary_stage *shared) {
    const lw_block block = *given;
    const lw_binary_stage stage = *shared;
    for (size_t row = 0; row < block.rows; row++) {
        const uint8_t *a = lw_block_in(&block, 0, row), *b = lw_block_in(&block, 1, row);
        uint8_t *out = lw_block_out(&block, row);
        for (size_t at = 0; at < block.columns; at += Lanes(d))
            store_low_bytes(d, out + at,
                            result<kind>(stage,
                                         input(a, block.in[0].repeated, at, block.columns, stage.in[0].flip),
                                         input(b, block.in[1].repeated, at, block.columns, stage.in[1].flip)),
                            block.columns - at);
    }
}

void run(const lw_block *block, const lw_binary_stage *stage) {
    if (stage->kind == LW_ADD_FIXED)
        run_as<LW_ADD_FIXED>(block, stage);
    else if (stage->kind == LW_MULTIPLY_FIXED)
        run_as<LW_MULTIPLY_FIXED>(block, stage);
    else if (stage->kind == LW_MULTIPLY_FLOAT)
        run_as<LW_MULTIPLY_FLOAT>(block, stage);
    else if (sums_round_once(*stage))
        run_as<LW_ADD_FLOAT>(block, stage);
    else
        lw_binary_scalar.run(block, stage);
}

} // namespace

constexpr lw_binary_kernel lw_binary_highway = {LW_TIER_HIGHWAY, run};
