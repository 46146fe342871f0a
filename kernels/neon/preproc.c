/* sqrdmulh is the scalar kernel's product, as no factor here is -2^15 on both sides. */
#include "kernels/preproc.h"

#include <arm_neon.h>

/* The load of a window serves all channels. LW_NO_TAP plus a channel's step is still out of range. */
LW_INLINE void gather_channels(const uint8_t *row, const lw_taps *taps, uint8_t *const *planes,
                               unsigned channels) {
    const uint8x16_t channel_step = vdupq_n_u8((uint8_t)taps->channel_step);
    const lw_tap_window *windows = taps->windows;
    const size_t count = taps->count, room = taps->window_room, window_count = taps->window_count;
    uint8_t *targets[3];
    LW_UNROLL
    for (unsigned c = 0; c < channels; c++)
        targets[c] = planes[c];
    for (size_t i = 0; i < count; i += LW_PIXEL_STEP, windows += room) {
        uint8x16_t found[2][3] = {{{0}}};
        for (const lw_tap_window *window = windows; window < windows + window_count; window++) {
            LW_UNROLL
            for (size_t half = 0; half < 2; half++) {
                const uint8x16_t bytes = vld1q_u8(row + window->offsets[half]);
                uint8x16_t picks = vld1q_u8(window->picks + 16 * half);
                LW_UNROLL
                for (unsigned c = 0; c < channels; c++) {
                    found[half][c] = vqtbx1q_u8(found[half][c], bytes, picks);
                    picks = vaddq_u8(picks, channel_step);
                }
            }
        }
        LW_UNROLL
        for (unsigned c = 0; c < channels; c++) {
            vst1q_u8(targets[c] + i, found[0][c]);
            vst1q_u8(targets[c] + i + 16, found[1][c]);
        }
    }
}

static void gather(const uint8_t *row, const lw_taps *taps, uint8_t *const *planes) {
    if (taps->channels == 1)
        gather_channels(row, taps, planes, 1);
    else if (taps->channels == 2)
        gather_channels(row, taps, planes, 2);
    else
        gather_channels(row, taps, planes, 3);
}

#define WIDEN(bytes, half, bits)                                                                             \
    vreinterpretq_s16_u16((half) ? vshll_high_n_u8((bytes), bits) : vshll_n_u8(vget_low_u8(bytes), bits))

LW_INLINE uint8x16_t to_pixels(const int16x8_t levels[2]) {
    return vqrshrun_high_n_s16(vqrshrun_n_s16(levels[0], LW_LEVEL_BITS), levels[1], LW_LEVEL_BITS);
}

/* A sum that saturates at 2^15 is past 255 levels anyway. */
static void yuv_to_rgb(uint8_t *const *planes, const lw_yuv_matrix *matrix, size_t count) {
    const lw_yuv_matrix m = *matrix;
    const uint8x16_t black = vdupq_n_u8(m.black), middle = vdupq_n_u8(128);
    uint8_t *const rows[3] = {planes[0], planes[1], planes[2]};
    for (size_t i = 0; i < count; i += 16) {
        const uint8x16_t ys = vqsubq_u8(vld1q_u8(rows[0] + i), black);
        const uint8x16_t us = veorq_u8(vld1q_u8(rows[1] + i), middle);
        const uint8x16_t vs = veorq_u8(vld1q_u8(rows[2] + i), middle);
        int16x8_t levels[3][2];
        LW_UNROLL
        for (unsigned half = 0; half < 2; half++) {
            const int16x8_t y = vqrdmulhq_n_s16(WIDEN(ys, half, 7), m.y);
            const int16x8_t u = WIDEN(us, half, 8), v = WIDEN(vs, half, 8);
            levels[0][half] = vqaddq_s16(y, vqrdmulhq_n_s16(v, m.red_v));
            levels[1][half] =
                vsubq_s16(vsubq_s16(y, vqrdmulhq_n_s16(u, m.green_u)), vqrdmulhq_n_s16(v, m.green_v));
            levels[2][half] = vqaddq_s16(y, vqrdmulhq_n_s16(u, m.blue_u));
        }
        LW_UNROLL
        for (unsigned c = 0; c < 3; c++)
            vst1q_u8(rows[c] + i, to_pixels(levels[c]));
    }
}

static void y_to_gray(uint8_t *plane, const lw_yuv_matrix *matrix, size_t count) {
    const lw_yuv_matrix m = *matrix;
    for (size_t i = 0; i < count; i += 16) {
        const uint8x16_t ys = vqsubq_u8(vld1q_u8(plane + i), vdupq_n_u8(m.black));
        const int16x8_t levels[2] = {vqrdmulhq_n_s16(WIDEN(ys, 0, 7), m.y),
                                     vqrdmulhq_n_s16(WIDEN(ys, 1, 7), m.y)};
        vst1q_u8(plane + i, to_pixels(levels));
    }
}

static void rgb_to_gray(uint8_t *const *planes, size_t count) {
    static const uint16_t shares[3] = {LW_GRAY_RED, LW_GRAY_GREEN, LW_GRAY_BLUE};
    uint8_t *const rows[3] = {planes[0], planes[1], planes[2]};
    for (size_t i = 0; i < count; i += 8) {
        uint32x4_t low = vdupq_n_u32(0), high = low;
        LW_UNROLL
        for (unsigned c = 0; c < 3; c++) {
            const uint16x8_t values = vmovl_u8(vld1_u8(rows[c] + i));
            low = vmlal_n_u16(low, vget_low_u16(values), shares[c]);
            high = vmlal_high_n_u16(high, values, shares[c]);
        }
        vst1_u8(rows[0] + i, vmovn_u16(vrshrn_high_n_u32(vrshrn_n_u32(low, 15), high, 15)));
    }
}

LW_INLINE int16x8_t blend(int16x8_t first, int16x8_t second, int16x8_t weights) {
    return vaddq_s16(first, vqrdmulhq_s16(vsubq_s16(second, first), weights));
}

static void blend_across(const uint8_t *pairs, const int16_t *weights, int16_t *levels, size_t count) {
    for (size_t step = 0; step < count; step += 16) {
        const uint8x16x2_t taps = vld2q_u8(pairs + 2 * step);
        LW_UNROLL
        for (size_t half = 0; half < 2; half++) {
            const size_t i = step + 8 * half;
            vst1q_s16(levels + i, blend(WIDEN(taps.val[0], half, LW_LEVEL_BITS),
                                        WIDEN(taps.val[1], half, LW_LEVEL_BITS), vld1q_s16(weights + i)));
        }
    }
}

static void blend_down(const int16_t *upper, const int16_t *lower, int16_t weight, uint8_t *pixels,
                       size_t count) {
    const int16x8_t share = vdupq_n_s16(weight);
    for (size_t i = 0; i < count; i += 16) {
        const int16x8_t levels[2] = {blend(vld1q_s16(upper + i), vld1q_s16(lower + i), share),
                                     blend(vld1q_s16(upper + i + 8), vld1q_s16(lower + i + 8), share)};
        vst1q_u8(pixels + i, to_pixels(levels));
    }
}

static void smooth_down(const lw_row_group *group, size_t from, size_t end, int32_t *sums, int16_t *levels) {
    const int32x4_t rounding = vdupq_n_s32(1 << (LW_SMOOTH_DOWN_SHIFT - 1));
    for (size_t i = from; i < end; i += 16) {
        int32x4_t quarters[4];
        LW_UNROLL
        for (size_t q = 0; q < 4; q++)
            quarters[q] = group->is_first ? rounding : vld1q_s32(sums + i + 4 * q);
        for (size_t row = 0; row < group->count; row++) {
            const uint8x16_t bytes = vld1q_u8(group->rows[row] + i);
            LW_UNROLL
            for (size_t half = 0; half < 2; half++) {
                const int16x8_t wide =
                    vreinterpretq_s16_u16(half ? vmovl_high_u8(bytes) : vmovl_u8(vget_low_u8(bytes)));
                quarters[2 * half] = vmlal_n_s16(quarters[2 * half], vget_low_s16(wide), group->weights[row]);
                quarters[2 * half + 1] = vmlal_high_n_s16(quarters[2 * half + 1], wide, group->weights[row]);
            }
        }
        LW_UNROLL
        for (size_t q = 0; q < 4; q++) {
            if (group->is_last)
                vst1_s16(levels + i + 4 * q, vshrn_n_s32(quarters[q], LW_SMOOTH_DOWN_SHIFT));
            else
                vst1q_s32(sums + i + 4 * q, quarters[q]);
        }
    }
}

/* The sums of four pixels from i on. */
LW_INLINE int32x4_t sum_four(const lw_column_weights *by, const int16_t *levels, size_t i) {
    int32x4_t parts[4] = {{0}};
    for (size_t k = 0; k < by->taps; k += LW_SMOOTH_TAP_STEP) {
        LW_UNROLL
        for (size_t p = 0; p < 4; p++) {
            const int16x8_t values = vld1q_s16(levels + by->starts[i + p] + k);
            const int16x8_t shares = vld1q_s16(by->weights + (i + p) * by->taps + k);
            parts[p] = vmlal_high_s16(vmlal_s16(parts[p], vget_low_s16(values), vget_low_s16(shares)), values,
                                      shares);
        }
    }
    return vpaddq_s32(vpaddq_s32(parts[0], parts[1]), vpaddq_s32(parts[2], parts[3]));
}

static void smooth_across(const lw_column_weights *by, const int16_t *levels, int32_t *sums,
                          uint8_t *pixels) {
    const lw_column_weights at = *by;
    const int32x4_t rounding = vdupq_n_s32(1 << (LW_SMOOTH_ACROSS_SHIFT - 1));
    for (size_t step = 0; step < at.count; step += 8) {
        int16x4_t words[2];
        LW_UNROLL
        for (size_t half = 0; half < 2; half++) {
            const size_t i = step + 4 * half;
            const int32x4_t total =
                vaddq_s32(sum_four(&at, levels, i), at.is_first ? rounding : vld1q_s32(sums + i));
            vst1q_s32(sums + i, total);
            words[half] = vmovn_s32(vshrq_n_s32(total, LW_SMOOTH_ACROSS_SHIFT));
        }
        vst1_u8(pixels + step, vqmovun_s16(vcombine_s16(words[0], words[1])));
    }
}

static void add_offset(uint8_t *pixels, uint8_t offset, size_t count) {
    for (size_t i = 0; i < count; i += 16)
        vst1q_u8(pixels + i, vaddq_u8(vld1q_u8(pixels + i), vdupq_n_u8(offset)));
}

static void interleave(uint8_t *const *planes, uint8_t *target, size_t count) {
    uint8_t *const rows[3] = {planes[0], planes[1], planes[2]};
    size_t i = 0;
    for (; i + 16 <= count; i += 16) {
        const uint8x16x3_t pixels = {{vld1q_u8(rows[0] + i), vld1q_u8(rows[1] + i), vld1q_u8(rows[2] + i)}};
        vst3q_u8(target + 3 * i, pixels);
    }
    lw_interleave_from(rows, target, i, count);
}

/* The period is also one of 12, so three vectors of each parameter serve. */
static void normalize(const uint8_t *pixels, const lw_normalization *by, uint8_t *target, size_t count) {
    const float32x4x3_t scales = vld1q_f32_x3(by->scales), biases = vld1q_f32_x3(by->biases);
    size_t step = 0;
    for (; step + LW_NORMALIZE_PERIOD <= count; step += LW_NORMALIZE_PERIOD) {
        LW_UNROLL
        for (size_t v = 0; v < 6; v++) {
            const uint16x8_t wide = vmovl_u8(vld1_u8(pixels + step + v / 2 * 8));
            const float32x4_t values =
                vcvtq_f32_u32(v % 2 ? vmovl_high_u16(wide) : vmovl_u16(vget_low_u16(wide)));
            const float32x4_t reals = vaddq_f32(vmulq_f32(values, scales.val[v % 3]), biases.val[v % 3]);
            vst1q_u8(target + 4 * (step + 4 * v), vreinterpretq_u8_f32(reals));
        }
    }
    lw_normalize_from(pixels, by, target, step, count);
}

const lw_preproc_kernels lw_preproc_neon = {LW_TIER_NEON,  gather,       yuv_to_rgb, y_to_gray,
                                            rgb_to_gray,   blend_across, blend_down, smooth_down,
                                            smooth_across, add_offset,   interleave, normalize};
