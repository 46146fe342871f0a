/* Block-quantized weights, with products of int16 pairs. */
extern "C" {
#include "kernels/shared/block_rows.h"
}
#include "kernels/highway/floats.h"

namespace {

using Quarter = FixedTag<int32_t, 4>;
using magnitudes = Vec<Quarter>;

LW_INLINE magnitudes no_magnitudes() {
    return Zero(Quarter());
}

LW_INLINE magnitudes take_magnitudes(magnitudes seen, const uint8_t *unit) {
    LW_UNROLL
    for (size_t quarter = 0; quarter < 4; quarter++)
        seen = Max(seen, And(load(Quarter(), unit + 16 * quarter), Set(Quarter(), INT32_MAX)));
    return seen;
}

LW_INLINE int32_t greatest_magnitude(magnitudes seen) {
    return GetLane(MaxOfLanes(Quarter(), seen));
}

LW_INLINE unit_bytes quantize_unit(const uint8_t *unit, float r) {
    const RebindToFloat<Quarter> d;
    unit_bytes q;
    for (size_t quarter = 0; quarter < 4; quarter++)
        store_low_bytes(Quarter(), reinterpret_cast<uint8_t *>(&q) + 4 * quarter,
                        NearestInt(Mul(load(d, unit + 16 * quarter), Set(d, r))), 4);
    return q;
}

LW_INLINE unit_sums add_pairs_of(unit_sums sums, unit_bytes q) {
    const auto pairs = reinterpret_cast<unit_sums>(q);
    return sums + (pairs >> 8) + (((pairs & 255) ^ 128) - 128);
}

LW_INLINE uint32_t fold_sums(unit_sums sums) {
    return static_cast<uint16_t>(sums[0] + sums[2] + sums[4] + sums[6]) |
           static_cast<uint32_t>(sums[1] + sums[3] + sums[5] + sums[7]) << 16;
}

#include "kernels/shared/block_rows_template.h"

LW_INLINE ints dot(ints sums, ints weights, const uint8_t *step) {
    const ints inputs = spread_int(lw_load_i32(step));
    return Add(sums, Add(dot_pairs(signed_pairs<false>(weights), signed_pairs<false>(inputs)),
                         dot_pairs(signed_pairs<true>(weights), signed_pairs<true>(inputs))));
}

LW_INLINE ints load_unsigned(const uint8_t *source) {
    return load_byte_values(source, LANES, 0);
}

LW_INLINE ints look_up(ints values) {
    return TableLookupBytes(LoadDup128(Repartition<uint8_t, Words>(), lw_block_table), values);
}

#include "kernels/shared/blocks_sizeless_template.h"

} // namespace

constexpr lw_block_kernel lw_blocks_highway = {
    LW_TIER_HIGHWAY, "blocks_highway", LW_BLOCK_COLUMNS, 8,         0,
    row_bytes,       quantize,         multiply_blocks,  dequantize};
