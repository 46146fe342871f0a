/* Every output stage, on one vector of columns at a time. */
extern "C" {
#include "kernels/output.h"
}
#include "kernels/highway/fixed_point.h"
#include "kernels/highway/halves.h"

namespace {

using V = Vec<Words>;
constexpr Words d;
constexpr Floats floats;

struct strip {
    lw_stage stage;
    size_t column;
};

LW_INLINE strip open_strip(const lw_stage *stage, size_t column, lw_stage_form /*form*/) {
    return {*stage, column};
}

LW_INLINE Vec<Floats> scaled(const strip *at, V sums, float row_scale, lw_stage_form form) {
    auto scale = load(floats, at->stage.scales + at->column);
    if (form.per_row)
        scale = Mul(Set(floats, row_scale), scale);
    if (form.per_row && form.kind == LW_STAGE_REQUANT)
        scale = Div(scale, Set(floats, at->stage.output_scale));
    return Mul(ConvertTo(floats, sums), scale);
}

/* Comparisons let a NaN through, and keep the sign of a zero. */
LW_INLINE V float_bits(const strip *at, Vec<Floats> value, lw_stage_kind kind) {
    const auto least = Set(floats, at->stage.min), most = Set(floats, at->stage.max);
    value = Add(value, load(floats, at->stage.float_bias + at->column));
    value = IfThenElse(Lt(value, least), least, value);
    const V bits = BitCast(d, IfThenElse(Gt(value, most), most, value));
    return kind == LW_STAGE_FP32   ? bits
           : kind == LW_STAGE_BF16 ? bf16_of_fp32(bits, true)
                                   : fp16_of_fp32(bits, true);
}

LW_INLINE V result(const strip *at, V sums, float row_scale, lw_stage_form form) {
    const lw_stage &stage = at->stage;
    if (form.kind == LW_STAGE_INT32)
        return Clamp(sums, Set(d, stage.low), Set(d, stage.high));
    if (form.kind < LW_STAGE_REQUANT)
        return float_bits(at, scaled(at, sums, row_scale, form), form.kind);
    const V zero = Set(d, stage.zero_point), low = Sub(Set(d, stage.low), zero),
            high = Sub(Set(d, stage.high), zero);
    if (form.kind == LW_STAGE_REQUANT)
        return round_between(scaled(at, sums, row_scale, form), ConvertTo(floats, low),
                             ConvertTo(floats, high), zero);
    const V multiplier = load(d, stage.multipliers + at->column),
            exponent = load(d, stage.exponents + at->column);
    const V steps = form.kind == LW_STAGE_DOUBLE_ROUND
                        ? double_round(sums, multiplier, exponent, form.shifts_left)
                        : single_round(sums, multiplier, exponent, form.shifts_left);
    return Add(Clamp(steps, low, high), zero);
}

LW_INLINE void finish_row(const strip *at, const int32_t *sums, float row_scale, uint8_t *out, size_t columns,
                          lw_stage_form form) {
    const V values = result(at, load(d, sums), row_scale, form);
    if (form.element_bytes == 4)
        store_up_to(d, out, values, columns);
    else if (form.element_bytes == 2)
        store_up_to(Rebind<uint16_t, Words>(), out, low_bits<uint16_t>(values), columns);
    else
        store_low_bytes(d, out, values, columns);
}

} // namespace

#define STRIP_COLUMNS Lanes(d)
#include "kernels/shared/finish_template.h"

constexpr lw_output_kernel lw_output_highway = {LW_TIER_HIGHWAY, LW_COLUMN_STEPS(highway), finish};
