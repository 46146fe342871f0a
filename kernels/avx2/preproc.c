#include "kernels/preproc.h"
#include "kernels/avx2/bytes.h"

/* The loads of a window serve all channels. LW_NO_TAP plus a channel's step still has its top bit. */
LW_INLINE void gather_channels(const uint8_t *row, const lw_taps *taps, uint8_t *const *planes,
                               unsigned channels, size_t window_count) {
    const __m256i channel_step = _mm256_set1_epi8((char)taps->channel_step);
    const lw_tap_window *windows = taps->windows;
    const size_t count = taps->count, room = taps->window_room;
    uint8_t *targets[3];
    LW_UNROLL
    for (unsigned c = 0; c < channels; c++)
        targets[c] = planes[c];
    for (size_t i = 0; i < count; i += LW_PIXEL_STEP, windows += room) {
        __m256i found[3] = {{0}};
        for (const lw_tap_window *window = windows; window < windows + window_count; window++) {
            const __m256i bytes =
                lw_join(lw_load16(row + window->offsets[0]), lw_load16(row + window->offsets[1]));
            __m256i picks = lw_load32(window->picks);
            LW_UNROLL
            for (unsigned c = 0; c < channels; c++) {
                found[c] = _mm256_or_si256(found[c], _mm256_shuffle_epi8(bytes, picks));
                picks = _mm256_add_epi8(picks, channel_step);
            }
        }
        LW_UNROLL
        for (unsigned c = 0; c < channels; c++)
            lw_store32(targets[c] + i, found[c]);
    }
}

static void gather(const uint8_t *row, const lw_taps *taps, uint8_t *const *planes) {
    if (taps->channels == 1)
        gather_channels(row, taps, planes, 1, taps->window_count);
    else if (taps->channels == 2)
        gather_channels(row, taps, planes, 2, taps->window_count);
    else
        gather_channels(row, taps, planes, 3, taps->window_count);
}

/* Half of the bytes, each times 256. Packing the halves restores the order. */
LW_INLINE __m256i high_bytes(__m256i bytes, unsigned half) {
    const __m256i zero = _mm256_setzero_si256();
    return half ? _mm256_unpackhi_epi8(zero, bytes) : _mm256_unpacklo_epi8(zero, bytes);
}

/* A sum that saturates at 2^15 is past 255 levels anyway. */
static void yuv_to_rgb(uint8_t *const *planes, const lw_yuv_matrix *matrix, size_t count) {
    const __m256i black = _mm256_set1_epi8((char)matrix->black), middle = _mm256_set1_epi8(-128);
    const __m256i gain = _mm256_set1_epi16(matrix->y), rounding = _mm256_set1_epi16(1 << (LW_LEVEL_BITS - 1));
    const __m256i red_v = _mm256_set1_epi16(matrix->red_v), blue_u = _mm256_set1_epi16(matrix->blue_u);
    const __m256i green_u = _mm256_set1_epi16(matrix->green_u), green_v = _mm256_set1_epi16(matrix->green_v);
    uint8_t *const rows[3] = {planes[0], planes[1], planes[2]};
    for (size_t i = 0; i < count; i += LW_PIXEL_STEP) {
        const __m256i ys = _mm256_subs_epu8(lw_load32(rows[0] + i), black);
        const __m256i us = _mm256_xor_si256(lw_load32(rows[1] + i), middle);
        const __m256i vs = _mm256_xor_si256(lw_load32(rows[2] + i), middle);
        __m256i levels[3][2];
        LW_UNROLL
        for (unsigned half = 0; half < 2; half++) {
            const __m256i u = high_bytes(us, half), v = high_bytes(vs, half);
            const __m256i y = _mm256_add_epi16(
                _mm256_mulhrs_epi16(_mm256_srli_epi16(high_bytes(ys, half), 1), gain), rounding);
            levels[0][half] = _mm256_adds_epi16(y, _mm256_mulhrs_epi16(v, red_v));
            levels[1][half] = _mm256_sub_epi16(_mm256_sub_epi16(y, _mm256_mulhrs_epi16(u, green_u)),
                                               _mm256_mulhrs_epi16(v, green_v));
            levels[2][half] = _mm256_adds_epi16(y, _mm256_mulhrs_epi16(u, blue_u));
        }
        LW_UNROLL
        for (unsigned c = 0; c < 3; c++) {
            lw_store32(rows[c] + i, _mm256_packus_epi16(_mm256_srai_epi16(levels[c][0], LW_LEVEL_BITS),
                                                        _mm256_srai_epi16(levels[c][1], LW_LEVEL_BITS)));
        }
    }
}

static void y_to_gray(uint8_t *plane, const lw_yuv_matrix *matrix, size_t count) {
    const __m256i black = _mm256_set1_epi8((char)matrix->black), gain = _mm256_set1_epi16(matrix->y);
    const __m256i unit = _mm256_set1_epi16(1 << (15 - LW_LEVEL_BITS));
    for (size_t i = 0; i < count; i += LW_PIXEL_STEP) {
        const __m256i ys = _mm256_subs_epu8(lw_load32(plane + i), black);
        __m256i halves[2];
        LW_UNROLL
        for (unsigned half = 0; half < 2; half++)
            halves[half] = _mm256_mulhrs_epi16(
                _mm256_mulhrs_epi16(_mm256_srli_epi16(high_bytes(ys, half), 1), gain), unit);
        lw_store32(plane + i, _mm256_packus_epi16(halves[0], halves[1]));
    }
}

/* Blue is paired with a 1, which brings in the rounding. */
static void rgb_to_gray(uint8_t *const *planes, size_t count) {
    const __m256i red_green = _mm256_set1_epi32(LW_GRAY_GREEN << 16 | LW_GRAY_RED);
    const __m256i blue_half = _mm256_set1_epi32(1 << 14 << 16 | LW_GRAY_BLUE), one = _mm256_set1_epi16(1);
    uint8_t *const rows[3] = {planes[0], planes[1], planes[2]};
    for (size_t i = 0; i < count; i += 16) {
        __m256i rgb[3];
        LW_UNROLL
        for (unsigned c = 0; c < 3; c++)
            rgb[c] = _mm256_cvtepu8_epi16(lw_load16(rows[c] + i));
        const __m256i low =
            _mm256_add_epi32(_mm256_madd_epi16(_mm256_unpacklo_epi16(rgb[0], rgb[1]), red_green),
                             _mm256_madd_epi16(_mm256_unpacklo_epi16(rgb[2], one), blue_half));
        const __m256i high =
            _mm256_add_epi32(_mm256_madd_epi16(_mm256_unpackhi_epi16(rgb[0], rgb[1]), red_green),
                             _mm256_madd_epi16(_mm256_unpackhi_epi16(rgb[2], one), blue_half));
        const __m256i gray = _mm256_packs_epi32(_mm256_srli_epi32(low, 15), _mm256_srli_epi32(high, 15));
        lw_store16(rows[0] + i,
                   _mm_packus_epi16(_mm256_castsi256_si128(gray), _mm256_extracti128_si256(gray, 1)));
    }
}

static void blend_across(const uint8_t *pairs, const int16_t *weights, int16_t *levels, size_t count) {
    enum { ONE = 1 << LW_LEVEL_BITS };
    const __m256i left = _mm256_set1_epi16(ONE), rise = _mm256_set1_epi16(ONE << 8 | (uint8_t)-ONE);
    for (size_t step = 0; step < count; step += LW_PIXEL_STEP) {
        LW_UNROLL
        for (size_t half = 0; half < 2; half++) {
            const size_t i = step + 16 * half;
            const __m256i taps = lw_load32(pairs + 2 * i);
            const __m256i gained =
                _mm256_mulhrs_epi16(_mm256_maddubs_epi16(taps, rise), lw_load32(weights + i));
            lw_store32(levels + i, _mm256_add_epi16(_mm256_maddubs_epi16(taps, left), gained));
        }
    }
}

static void blend_down(const int16_t *upper, const int16_t *lower, int16_t weight, uint8_t *pixels,
                       size_t count) {
    const __m256i share = _mm256_set1_epi16(weight), unit = _mm256_set1_epi16(1 << (15 - LW_LEVEL_BITS));
    for (size_t i = 0; i < count; i += LW_PIXEL_STEP) {
        __m256i halves[2];
        LW_UNROLL
        for (size_t half = 0; half < 2; half++) {
            const __m256i top = lw_load32(upper + i + 16 * half);
            const __m256i rise = _mm256_sub_epi16(lw_load32(lower + i + 16 * half), top);
            halves[half] = _mm256_mulhrs_epi16(_mm256_add_epi16(top, _mm256_mulhrs_epi16(rise, share)), unit);
        }
        lw_store32(pixels + i, _mm256_permute4x64_epi64(_mm256_packus_epi16(halves[0], halves[1]), 0xd8));
    }
}

/* Two rows are interleaved, so that one multiply-add takes both. Quarter q of a step's sums then holds
 * elements 4q to 4q + 3 of each half of the step. */
static void smooth_down(const lw_row_group *group, size_t from, size_t end, int32_t *sums, int16_t *levels) {
    const __m256i zero = _mm256_setzero_si256(),
                  rounding = _mm256_set1_epi32(1 << (LW_SMOOTH_DOWN_SHIFT - 1));
    const size_t rows = group->count;
    for (size_t i = from; i < end; i += LW_PIXEL_STEP) {
        __m256i quarters[4];
        LW_UNROLL
        for (size_t q = 0; q < 4; q++)
            quarters[q] = group->is_first ? rounding : lw_load32(sums + i + 8 * q);
        for (size_t row = 0; row < rows; row += 2) {
            const __m256i upper = lw_load32(group->rows[row] + i),
                          lower = lw_load32(group->rows[row + 1] + i);
            const __m256i pairs[2] = {_mm256_unpacklo_epi8(upper, lower), _mm256_unpackhi_epi8(upper, lower)};
            int32_t both;
            memcpy(&both, group->weights + row, sizeof both);
            LW_UNROLL
            for (size_t q = 0; q < 4; q++) {
                const __m256i wide = q % 2 ? _mm256_unpackhi_epi8(pairs[q / 2], zero)
                                           : _mm256_unpacklo_epi8(pairs[q / 2], zero);
                quarters[q] = _mm256_add_epi32(quarters[q], _mm256_madd_epi16(wide, _mm256_set1_epi32(both)));
            }
        }
        if (!group->is_last) {
            LW_UNROLL
            for (size_t q = 0; q < 4; q++)
                lw_store32(sums + i + 8 * q, quarters[q]);
            continue;
        }
        LW_UNROLL
        for (size_t q = 0; q < 4; q++)
            quarters[q] = _mm256_srli_epi32(quarters[q], LW_SMOOTH_DOWN_SHIFT);
        const __m256i low = _mm256_packs_epi32(quarters[0], quarters[1]),
                      high = _mm256_packs_epi32(quarters[2], quarters[3]);
        lw_store32(levels + i, _mm256_permute2x128_si256(low, high, 0x20));
        lw_store32(levels + i + 16, _mm256_permute2x128_si256(low, high, 0x31));
    }
}

/* Eight pixels at a time: vector p has the partial sums of pixels p and p + 4. */
LW_INLINE void smooth_taps(const lw_column_weights *by, const int16_t *levels, int32_t *sums, uint8_t *pixels,
                           size_t taps) {
    const lw_column_weights at = *by;
    const __m256i rounding = _mm256_set1_epi32(1 << (LW_SMOOTH_ACROSS_SHIFT - 1));
    for (size_t i = 0; i < at.count; i += 8) {
        __m256i parts[4] = {{0}};
        for (size_t k = 0; k < taps; k += LW_SMOOTH_TAP_STEP) {
            LW_UNROLL
            for (size_t p = 0; p < 4; p++) {
                const int16_t *weights = at.weights + (i + p) * taps + k;
                const __m256i values = lw_join(lw_load16(levels + at.starts[i + p] + k),
                                               lw_load16(levels + at.starts[i + p + 4] + k));
                const __m256i shares = lw_join(lw_load16(weights), lw_load16(weights + 4 * taps));
                parts[p] = _mm256_add_epi32(parts[p], _mm256_madd_epi16(values, shares));
            }
        }
        const __m256i added =
            _mm256_hadd_epi32(_mm256_hadd_epi32(parts[0], parts[1]), _mm256_hadd_epi32(parts[2], parts[3]));
        const __m256i total = _mm256_add_epi32(added, at.is_first ? rounding : lw_load32(sums + i));
        const __m256i whole = _mm256_srli_epi32(total, LW_SMOOTH_ACROSS_SHIFT);
        const __m128i words =
            _mm_packs_epi32(_mm256_castsi256_si128(whole), _mm256_extracti128_si256(whole, 1));
        lw_store32(sums + i, total);
        _mm_storeu_si64(pixels + i, _mm_packus_epi16(words, words));
    }
}

static void smooth_across(const lw_column_weights *by, const int16_t *levels, int32_t *sums,
                          uint8_t *pixels) {
    if (by->taps == LW_SMOOTH_TAP_STEP)
        smooth_taps(by, levels, sums, pixels, LW_SMOOTH_TAP_STEP);
    else
        smooth_taps(by, levels, sums, pixels, by->taps);
}

static void add_offset(uint8_t *pixels, uint8_t offset, size_t count) {
    const __m256i offsets = _mm256_set1_epi8((char)offset);
    for (size_t i = 0; i < count; i += LW_PIXEL_STEP)
        lw_store32(pixels + i, _mm256_add_epi8(lw_load32(pixels + i), offsets));
}

/* 3 * 11 is 1 modulo 16, so channel c of pixel 11 * (j - c) % 16 lands in byte j of one of three vectors.
 * Each channel is shuffled once to put it there, and the vectors are blended from the three. */
static void interleave(uint8_t *const *planes, uint8_t *target, size_t count) {
    static const uint8_t spread[18] = {10, 5, 0, 11, 6, 1, 12, 7, 2, 13, 8, 3, 14, 9, 4, 15, 10, 5};
    static const int8_t thirds[18] = {0, 0, -1, 0, 0, -1, 0, 0, -1, 0, 0, -1, 0, 0, -1, 0, 0, -1};
    uint8_t *const rows[3] = {planes[0], planes[1], planes[2]};
    __m256i picks[3], masks[3]; /* masks[k] has the bytes j with j % 3 == k. */
    LW_UNROLL
    for (size_t k = 0; k < 3; k++) {
        picks[k] = _mm256_broadcastsi128_si256(lw_load16(spread + 2 - k));
        masks[k] = _mm256_broadcastsi128_si256(lw_load16(thirds + 2 - k));
    }
    if (count < LW_PIXEL_STEP) {
        lw_interleave_from(rows, target, 0, count);
        return;
    }
    for (size_t step = 0; step < count; step += LW_PIXEL_STEP) {
        const size_t i = lw_min_size(step, count - LW_PIXEL_STEP);
        __m256i placed[3], parts[3];
        LW_UNROLL
        for (size_t c = 0; c < 3; c++)
            placed[c] = _mm256_shuffle_epi8(lw_load32(rows[c] + i), picks[c]);
        LW_UNROLL
        for (size_t v = 0; v < 3; v++) {
            parts[v] = _mm256_blendv_epi8(_mm256_blendv_epi8(placed[0], placed[1], masks[(4 - v) % 3]),
                                          placed[2], masks[(5 - v) % 3]);
        }
        lw_store32(target + 3 * i,
                   lw_join(_mm256_castsi256_si128(parts[0]), _mm256_castsi256_si128(parts[1])));
        lw_store32(target + 3 * i + 32, _mm256_blend_epi32(parts[2], parts[0], 0xf0));
        lw_store32(target + 3 * i + 64, _mm256_permute2x128_si256(parts[1], parts[2], 0x31));
    }
}

static void normalize(const uint8_t *pixels, const lw_normalization *by, uint8_t *target, size_t count) {
    __m256 scales[3], biases[3];
    LW_UNROLL
    for (size_t v = 0; v < 3; v++) {
        scales[v] = _mm256_loadu_ps(by->scales + 8 * v);
        biases[v] = _mm256_loadu_ps(by->biases + 8 * v);
    }
    for (size_t step = 0; step < count; step += LW_NORMALIZE_PERIOD) {
        LW_UNROLL
        for (size_t v = 0; v < 3; v++) {
            const size_t i = step + 8 * v;
            if (i + 8 > count) {
                lw_normalize_from(pixels, by, target, i, count);
                return;
            }
            const __m256 values = _mm256_cvtepi32_ps(_mm256_cvtepu8_epi32(_mm_loadu_si64(pixels + i)));
            lw_store32(target + 4 * i,
                       _mm256_castps_si256(_mm256_add_ps(_mm256_mul_ps(values, scales[v]), biases[v])));
        }
    }
}

const lw_preproc_kernels lw_preproc_avx2 = {LW_TIER_AVX2,  gather,       yuv_to_rgb, y_to_gray,
                                            rgb_to_gray,   blend_across, blend_down, smooth_down,
                                            smooth_across, add_offset,   interleave, normalize};
