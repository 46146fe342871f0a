/* The vector form of kernels/scalar/pool.c. */
extern "C" {
#include "kernels/pool.h"
#include "kernels/gemm.h"
#include "kernels/shared/rounding.h"
}
#include "kernels/highway/vectors.h"

namespace {

using V = Vec<Words>;
constexpr Words d;
constexpr Floats floats;
constexpr CappedTag<uint8_t, 64> bytes;

template <class Take> LW_INLINE void each_tap(const lw_pool_run &run, const uint8_t *first, Take take) {
    for (ptrdiff_t z = 0; z < static_cast<ptrdiff_t>(run.taps[0]); z++)
        for (ptrdiff_t y = 0; y < static_cast<ptrdiff_t>(run.taps[1]); y++)
            for (ptrdiff_t x = 0; x < static_cast<ptrdiff_t>(run.taps[2]); x++)
                take(first + z * run.tap_strides[0] + y * run.tap_strides[1] + x * run.tap_strides[2]);
}

/* Flipped bytes count from the dtype's minimum. */
LW_INLINE void greatest(const lw_pool_run &run, const lw_pool_stage &stage, const uint8_t *in, uint8_t *out,
                        size_t count) {
    const auto flip = Set(bytes, stage.in.flip);
    auto most = Set(bytes, static_cast<uint8_t>(stage.bounds.low + stage.in.flip));
    each_tap(run, in,
             [&](const uint8_t *tap) { most = Max(most, Xor(load_up_to(bytes, tap, count), flip)); });
    most = Min(most, Set(bytes, static_cast<uint8_t>(stage.bounds.high + stage.in.flip)));
    store_up_to(bytes, out, Xor(most, flip), count);
}

/* Half away from zero. A quotient is below 257 and at least 1 / n short of the next integer, which for
 * n <= 2^15 a float shows. */
LW_INLINE Vec<Floats> rounded_mean(V sum, int32_t n) {
    const auto real = ConvertTo(floats, sum);
    const auto quotient =
        Div(Add(Abs(real), ConvertTo(floats, Set(d, n >> 1))), ConvertTo(floats, Set(d, n)));
    const auto near = Round(quotient);
    return CopySignToAbs(Sub(near, IfThenElseZero(Gt(near, quotient), Set(floats, 1))), real);
}

template <lw_pool_kind kind>
LW_INLINE void mean(const lw_pool_run &run, const lw_pool_stage &stage, const uint8_t *in, uint8_t *out,
                    size_t count) {
    V sum = Zero(d);
    auto real = Zero(floats);
    each_tap(run, in, [&](const uint8_t *tap) {
        const V value = load_byte_values(tap, count, stage.in.flip);
        if (kind == LW_POOL_MEAN_FLOAT)
            real = Add(real, Mul(Set(floats, stage.in.scale),
                                 ConvertTo(floats, Sub(value, Set(d, stage.in.zero_point)))));
        else
            sum = Add(sum, value);
    });
    const int32_t n = run.divisor, offset = kind == LW_POOL_MEAN_GLOBAL ? stage.out.zero_point : 0;
    if (kind == LW_POOL_MEAN_FLOAT)
        real = Add(Div(Div(real, ConvertTo(floats, Set(d, n))), Set(floats, stage.out.scale)),
                   ConvertTo(floats, Set(d, stage.out.zero_point)));
    else if (kind == LW_POOL_MEAN_GLOBAL)
        real = Mul(ConvertTo(floats, Sub(sum, Set(d, n * stage.in.zero_point))), Set(floats, stage.ratio));
    else
        real = rounded_mean(sum, n);
    store_low_bytes(d, out,
                    round_between(real, ConvertTo(floats, Set(d, stage.bounds.low - offset)),
                                  ConvertTo(floats, Set(d, stage.bounds.high - offset)), Set(d, offset)),
                    count);
}

/* A pixel's last vector overlaps the one before it. */
template <lw_pool_kind kind>
LW_INLINE void each_vector(const lw_pool_run &run, const lw_pool_stage &stage, size_t count) {
    for (ptrdiff_t pixel = 0; pixel < static_cast<ptrdiff_t>(run.pixels); pixel++) {
        for (size_t next = 0; next < run.channels; next += count) {
            const size_t at = lw_min_size(next, run.channels - count);
            const uint8_t *in = run.in + pixel * run.in_step + at;
            uint8_t *out = run.out + pixel * run.out_step + at;
            if (kind == LW_POOL_GREATEST)
                greatest(run, stage, in, out, count);
            else
                mean<kind>(run, stage, in, out, count);
        }
    }
}

template <lw_pool_kind kind> void pool_as(const lw_pool_run run, const lw_pool_stage stage) {
    const size_t lanes = kind == LW_POOL_GREATEST ? Lanes(bytes) : Lanes(d);
    if (run.channels >= lanes)
        each_vector<kind>(run, stage, lanes);
    else
        each_vector<kind>(run, stage, run.channels);
}

void pool(const lw_pool_run *run, const lw_pool_stage *stage) {
    if (stage->kind == LW_POOL_GREATEST)
        pool_as<LW_POOL_GREATEST>(*run, *stage);
    else if (stage->kind == LW_POOL_MEAN_FLOAT)
        pool_as<LW_POOL_MEAN_FLOAT>(*run, *stage);
    else if (stage->kind == LW_POOL_MEAN_GLOBAL)
        pool_as<LW_POOL_MEAN_GLOBAL>(*run, *stage);
    else
        pool_as<LW_POOL_MEAN_FIXED>(*run, *stage);
}

void planes(const lw_block *block, const lw_pool_stage *stage) {
    const int32_t zeros = static_cast<int32_t>(block->columns) * (stage->in.zero_point + stage->in.flip);
    for (size_t row = 0; row < block->rows; row++) {
        const lw_byte_rows plane = {lw_block_in(block, 0, row), 0, 1, block->columns, stage->in.flip};
        int32_t sum;
        lw_row_sums_highway.sum(&plane, &sum);
        const int32_t steps = lw_round_even(static_cast<float>(sum - zeros) * stage->ratio);
        block->out[row] = static_cast<uint8_t>(
            lw_clamp(steps + stage->out.zero_point, stage->bounds.low, stage->bounds.high));
    }
}

} // namespace

constexpr lw_pool_kernel lw_pool_highway = {LW_TIER_HIGHWAY, pool, planes};
