/* The vector form of kernels/scalar/pool.c. Include a tier's lanes.h first. It also has:
 *   shorts widen_half(bytes, half), ints widen_shorts(shorts, half)    Together in the order of `widen`.
 *   ints sum_bytes(bytes)    Into any lanes.
 *   int32_t sum_of_ints(ints) */
#include "kernels/pool.h"
#include "kernels/shared/rounding.h"

/* A unit is one vector of one pixel's channels. Several share a pass over the taps. This many bytes fit a
 * short. */
enum { UNITS = 4, TAPS_PER_SHORT = 256 };

typedef struct units {
    const uint8_t *in[UNITS];
    uint8_t *out[UNITS];
    size_t count; /* Bytes in each. */
} units;

typedef struct totals {
    bytes greatest[UNITS];
    shorts recent[UNITS][2];
    ints sums[UNITS][4];
    floats reals[4];
} totals;

// NOLINTBEGIN(bugprone-macro-parentheses): the argument names a new variable
#define FOR_UNITS(unit, kind)                                                                                \
    LW_UNROLL                                                                                                \
    for (int unit = 0; (unit) < units_for(kind); (unit)++)
// NOLINTEND(bugprone-macro-parentheses)

/* A sum of reals has four vectors of its own to keep the CPU busy. */
LW_INLINE int units_for(lw_pool_kind kind) {
    return kind == LW_POOL_MEAN_FLOAT ? 1 : UNITS;
}

LW_INLINE void carry_sums(totals *total) {
    FOR_UNITS (unit, LW_POOL_MEAN_FIXED) {
        FOR_PARTS (part)
            total->sums[unit][part] += widen_shorts(total->recent[unit][part / 2], part % 2);
        total->recent[unit][0] = total->recent[unit][1] = (shorts){0};
    }
}

/* `counted` is from the dtype's minimum. */
LW_INLINE void take_tap(totals *total, int unit, bytes counted, const lw_pool_stage *stage,
                        lw_pool_kind kind) {
    if (kind == LW_POOL_GREATEST) {
        total->greatest[unit] = max_bytes(total->greatest[unit], counted);
    } else if (kind == LW_POOL_MEAN_FLOAT) {
        FOR_PARTS (part)
            total->reals[part] +=
                to_floats(widen(counted, part) - (stage->in.zero_point + stage->in.flip)) * stage->in.scale;
    } else {
        total->recent[unit][0] += widen_half(counted, 0);
        total->recent[unit][1] += widen_half(counted, 1);
    }
}

/* A quotient is below 257 and at least 1 / n short of the next integer, which for n <= 2^15 a float shows. */
LW_INLINE ints rounded_mean(ints sum, int32_t n) {
    const ints sign = sum >> 31;
    return __builtin_convertvector(to_floats(sum + ((n / 2 ^ sign) - sign)) / (float)n, ints);
}

LW_INLINE bytes mean_of(const totals *total, int unit, const lw_pool_run *run, const lw_pool_stage *stage,
                        lw_pool_kind kind) {
    const int32_t taps = (int32_t)(run->taps[0] * run->taps[1] * run->taps[2]), n = run->divisor;
    const bool global = kind != LW_POOL_MEAN_FLOAT && stage->kind == LW_POOL_MEAN_GLOBAL;
    ints parts[4];
    FOR_PARTS (part) {
        const ints sum = total->sums[unit][part] - taps * stage->in.flip;
        if (kind == LW_POOL_MEAN_FLOAT)
            parts[part] =
                round_even(total->reals[part] / (float)n / stage->out.scale + (float)stage->out.zero_point);
        else if (global)
            parts[part] = round_even(to_floats(sum - n * stage->in.zero_point) * stage->ratio);
        else
            parts[part] = rounded_mean(sum, n);
    }
    return narrow(parts, stage->out.flip + (global ? stage->out.zero_point : 0));
}

LW_INLINE void pool_units(const units *at, const lw_pool_run *run, const lw_pool_stage *stage,
                          const byte_limits *limits, lw_pool_kind kind) {
    totals total;
    FOR_UNITS (unit, kind) {
        total.greatest[unit] = (bytes){0};
        total.recent[unit][0] = total.recent[unit][1] = (shorts){0};
        FOR_PARTS (part)
            total.sums[unit][part] = (ints){0}, total.reals[part] = (floats){0};
    }
    const bytes flip = spread_byte(stage->in.flip);
    unsigned pending = 0;
    for (ptrdiff_t d = 0; d < (ptrdiff_t)run->taps[0]; d++) {
        for (ptrdiff_t h = 0; h < (ptrdiff_t)run->taps[1]; h++) {
            ptrdiff_t tap = d * run->tap_strides[0] + h * run->tap_strides[1];
            for (size_t w = run->taps[2]; w; w--, tap += run->tap_strides[2]) {
                FOR_UNITS (unit, kind)
                    take_tap(&total, unit, load_bytes(at->in[unit] + tap, at->count) ^ flip, stage, kind);
                if (kind == LW_POOL_MEAN_FIXED && ++pending % TAPS_PER_SHORT == 0)
                    carry_sums(&total);
            }
        }
    }
    if (kind == LW_POOL_MEAN_FIXED)
        carry_sums(&total);
    FOR_UNITS (unit, kind) {
        const bytes counted =
            kind == LW_POOL_GREATEST ? total.greatest[unit] : mean_of(&total, unit, run, stage, kind);
        store_bytes(at->out[unit], limited(counted, limits), at->count);
    }
}

/* A pixel's last unit overlaps the one before it, and spare units repeat the run's last. */
LW_INLINE void pool_kind(const lw_pool_run *given, const lw_pool_stage *given_stage, lw_pool_kind kind,
                         size_t count) {
    const lw_pool_run run = *given;
    const lw_pool_stage stage = *given_stage;
    const byte_limits limits = limits_of(stage.bounds, stage.out.flip);
    const size_t last = run.channels - count;
    const uint8_t *in = run.in;
    uint8_t *out = run.out;
    for (size_t left = run.pixels, channel = 0; left;) {
        units at = {.count = count};
        FOR_UNITS (unit, kind) {
            at.in[unit] = in + channel;
            at.out[unit] = out + channel;
            if (channel < last) {
                channel = lw_min_size(channel + VECTOR_BYTES, last);
            } else if (left > 1) {
                left--, channel = 0;
                in += run.in_step, out += run.out_step;
            } else {
                left = 0;
            }
        }
        pool_units(&at, &run, &stage, &limits, kind);
    }
}

/* Both means of integers go as LW_POOL_MEAN_FIXED until their sums are known. */
LW_INLINE void pool_width(const lw_pool_run *run, const lw_pool_stage *stage, size_t count) {
    if (stage->kind == LW_POOL_GREATEST)
        pool_kind(run, stage, LW_POOL_GREATEST, count);
    else if (stage->kind == LW_POOL_MEAN_FLOAT)
        pool_kind(run, stage, LW_POOL_MEAN_FLOAT, count);
    else
        pool_kind(run, stage, LW_POOL_MEAN_FIXED, count);
}

/* Of bytes that count from the dtype's minimum. Byte i of a vector has channel i % channels. */
typedef struct folded_totals {
    int32_t sums[VECTOR_BYTES];
    uint8_t greatest[VECTOR_BYTES];
} folded_totals;

/* Each vector moves on by `step` bytes, which are whole pixels. Its other bytes are left out. */
static void fold_line(const uint8_t *in, size_t count, size_t step, uint8_t flip, folded_totals *total) {
    size_t at = 0;
    while (at + VECTOR_BYTES <= count) {
        const size_t end = lw_min_size(count - VECTOR_BYTES + 1, at + TAPS_PER_SHORT * step);
        shorts even = {0}, odd = {0};
        bytes greatest = {0};
        for (; at < end; at += step) {
            const bytes counted = load_bytes(in + at, VECTOR_BYTES) ^ flip;
            even += (shorts)counted & 0xff;
            odd += (shorts)counted >> 8;
            greatest = max_bytes(greatest, counted);
        }
        for (size_t i = 0; i < step; i++) {
            total->sums[i] += i % 2 ? odd[i / 2] : even[i / 2];
            total->greatest[i] = greatest[i] > total->greatest[i] ? greatest[i] : total->greatest[i];
        }
    }
    for (size_t i = 0; at + i < count; i++) {
        const uint8_t counted = in[at + i] ^ flip;
        total->sums[i] += counted;
        total->greatest[i] = counted > total->greatest[i] ? counted : total->greatest[i];
    }
}

/* One pixel of a few channels, whose window is long lines without gaps: each vector takes several taps.
 * False, with nothing done, for any other run, and for reals, whose order counts. */
static bool pool_folded(const lw_pool_run *run, const lw_pool_stage *stage) {
    enum { FEWEST_TAPS = 48 };
    const size_t channels = run->channels;
    size_t line = channels, lines[3] = {run->taps[0], run->taps[1], run->taps[2]};
    for (int axis = 2; axis >= 0 && (lines[axis] == 1 || run->tap_strides[axis] == (ptrdiff_t)line); axis--) {
        line *= lines[axis];
        lines[axis] = 1;
    }
    if (line < FEWEST_TAPS * channels || stage->kind == LW_POOL_MEAN_FLOAT)
        return false;
    folded_totals total = {{0}, {0}};
    for (ptrdiff_t d = 0; d < (ptrdiff_t)lines[0]; d++)
        for (ptrdiff_t h = 0; h < (ptrdiff_t)lines[1]; h++)
            fold_line(run->in + d * run->tap_strides[0] + h * run->tap_strides[1], line,
                      VECTOR_BYTES - VECTOR_BYTES % channels, stage->in.flip, &total);
    const int32_t taps = (int32_t)(run->taps[0] * run->taps[1] * run->taps[2]), n = run->divisor;
    for (size_t c = 0; c < channels; c++) {
        int32_t sum = -taps * stage->in.flip, result = 0;
        for (size_t i = c; i < VECTOR_BYTES; i += channels) {
            sum += total.sums[i];
            result = total.greatest[i] > result ? total.greatest[i] : result;
        }
        if (stage->kind == LW_POOL_GREATEST)
            result -= stage->in.flip;
        else if (stage->kind == LW_POOL_MEAN_GLOBAL)
            result = round_even(spread((float)(sum - n * stage->in.zero_point) * stage->ratio))[0] +
                     stage->out.zero_point;
        else
            result = (sum + (sum < 0 ? -n : n) / 2) / n;
        run->out[c] = (uint8_t)lw_clamp(result, stage->bounds.low, stage->bounds.high);
    }
    return true;
}

static void pool(const lw_pool_run *run, const lw_pool_stage *stage) {
    if (run->pixels == 1 && run->channels <= VECTOR_BYTES && pool_folded(run, stage))
        return;
    if (run->channels >= VECTOR_BYTES)
        pool_width(run, stage, VECTOR_BYTES);
    else
        pool_width(run, stage, run->channels);
}

/* The last vector of a plane overlaps the one before it, and a mask leaves those bytes out. */
static void planes(const lw_block *given, const lw_pool_stage *given_stage) {
    const lw_block block = *given;
    const lw_pool_stage stage = *given_stage;
    const size_t last = block.columns - VECTOR_BYTES;
    const bytes flip = spread_byte(stage.in.flip),
                positions = (bytes)(lane_numbers() * 0x04040404 + 0x03020100);
    const bytes fresh = (bytes)(positions >= spread_byte((int32_t)(-last % VECTOR_BYTES)));
    const int32_t zeros = (int32_t)block.columns * (stage.in.zero_point + stage.in.flip);
    for (size_t row = 0; row < block.rows; row++) {
        const uint8_t *in = lw_block_in(&block, 0, row);
        ints sums = sum_bytes((load_bytes(in + last, VECTOR_BYTES) ^ flip) & fresh);
#pragma GCC unroll 2 /* A loop this short runs at two thirds of its speed if it crosses a cache line. */
        for (size_t at = 0; at < last; at += VECTOR_BYTES)
            sums += sum_bytes(load_bytes(in + at, VECTOR_BYTES) ^ flip);
        const int32_t mean = round_even(spread((float)(sum_of_ints(sums) - zeros) * stage.ratio))[0];
        block.out[row] = (uint8_t)lw_clamp(mean + stage.out.zero_point, stage.bounds.low, stage.bounds.high);
    }
}
