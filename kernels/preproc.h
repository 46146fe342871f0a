/* The steps of PREPROC, on one row of one channel at a time. A tap is one pixel of the frame that an output
 * pixel reads. Except where a count is said to be exact, it is a multiple of LW_PIXEL_STEP. */
#ifndef LW_KERNELS_PREPROC_H
#define LW_KERNELS_PREPROC_H

#include "kernels/common.h"

enum {
    LW_PIXEL_STEP = 32,
    LW_TAP_WINDOW = 16,
    LW_NO_TAP = 0x80,
    LW_LEVEL_BITS = 6,       /* Between steps, a level of 0 to 255 has this many fraction bits. */
    LW_NORMALIZE_PERIOD = 24 /* Whole pixels and whole vectors. */
};

/* The antialiased resize. Weights are not negative, and those of one result add up to 1. So a sum down is at
 * most 255 * 2^14 and a sum across 255 * 2^20, each with half a unit for rounding. */
enum {
    LW_SMOOTH_BITS = 14,
    LW_SMOOTH_DOWN_SHIFT = LW_SMOOTH_BITS - LW_LEVEL_BITS,
    LW_SMOOTH_ACROSS_SHIFT = LW_SMOOTH_BITS + LW_LEVEL_BITS,
    LW_SMOOTH_TAP_STEP = 8,
    LW_MAX_ROW_GROUP = 32
};

/* Some of the rows under one filter. */
typedef struct lw_row_group {
    const uint8_t *rows[LW_MAX_ROW_GROUP];
    int16_t weights[LW_MAX_ROW_GROUP];
    size_t count; /* Even. */
    bool is_first, is_last;
} lw_row_group;

/* Pixel i of `count` takes weights[i * taps + k] * levels[starts[i] + k], for each k below `taps`. */
typedef struct lw_column_weights {
    const int32_t *starts;
    const int16_t *weights;
    size_t taps, count;
    bool is_first; /* No earlier columns have left sums. */
} lw_column_weights;

/* For each half of LW_PIXEL_STEP taps, 16 bytes of the row. The first channel of tap i is byte picks[i] of
 * them, unless that is LW_NO_TAP and another window has it. */
typedef struct lw_tap_window {
    uint8_t picks[LW_PIXEL_STEP];
    int32_t offsets[2];
} lw_tap_window;

/* Channel c of tap i is row[(columns[i] >> shift) * stride + c * channel_step]. */
typedef struct lw_taps {
    const int32_t *columns;
    ptrdiff_t stride, channel_step;
    unsigned shift, channels; /* 1 to 3 channels. */
    size_t count;
    /* The same for vector tiers: each step has `window_room` windows, and needs the first `window_count`. */
    const lw_tap_window *windows;
    size_t window_room, window_count;
} lw_taps;

/* y has 14 fraction bits, and the others 13. */
typedef struct lw_yuv_matrix {
    int16_t y, red_v, green_u, green_v, blue_u;
    uint8_t black;
} lw_yuv_matrix;

/* With 15 fraction bits. They sum to 1. */
enum { LW_GRAY_RED = 9798, LW_GRAY_GREEN = 19235, LW_GRAY_BLUE = 3735 };

/* Element i takes entry i % LW_NORMALIZE_PERIOD. The entries repeat after 3. */
typedef struct lw_normalization {
    float scales[LW_NORMALIZE_PERIOD], biases[LW_NORMALIZE_PERIOD];
} lw_normalization;

typedef struct lw_preproc_kernels {
    lw_tier tier;
    void (*gather)(const uint8_t *row, const lw_taps *taps, uint8_t *const *planes);
    /* In place: Y, U, V become R, G, B; Y becomes the grey that it shows; and R becomes grey. */
    void (*yuv_to_rgb)(uint8_t *const *planes, const lw_yuv_matrix *matrix, size_t count);
    void (*y_to_gray)(uint8_t *plane, const lw_yuv_matrix *matrix, size_t count);
    void (*rgb_to_gray)(uint8_t *const *planes, size_t count);
    /* From left, right pairs of taps to levels, and from two rows of those to pixels. A weight is the share
     * of the second, with 15 fraction bits. */
    void (*blend_across)(const uint8_t *pairs, const int16_t *weights, int16_t *levels, size_t count);
    void (*blend_down)(const int16_t *upper, const int16_t *lower, int16_t weight, uint8_t *pixels,
                       size_t count);
    /* Elements `from` to `end` of the rows. Between groups `sums` holds them, in an order of the kernel's
     * own, and the last group gives levels. */
    void (*smooth_down)(const lw_row_group *group, size_t from, size_t end, int32_t *sums, int16_t *levels);
    /* Adds to `sums`, and gives the pixels as they then stand. */
    void (*smooth_across)(const lw_column_weights *by, const int16_t *levels, int32_t *sums, uint8_t *pixels);
    /* In place: pixel + offset modulo 256. */
    void (*offset)(uint8_t *pixels, uint8_t offset, size_t count);
    /* These write exactly `count` triples, or floats, at any alignment. */
    void (*interleave)(uint8_t *const *planes, uint8_t *target, size_t count);
    void (*normalize)(const uint8_t *pixels, const lw_normalization *by, uint8_t *target, size_t count);
} lw_preproc_kernels;

#define LW_PREPROC_KERNELS(ROW)                                                                              \
    ROW(AVX2, lw_preproc_avx2)                                                                               \
    ROW(NEON, lw_preproc_neon)                                                                               \
    ROW(SCALAR, lw_preproc_scalar)
LW_DECLARE_KERNELS(lw_preproc_kernels, LW_PREPROC_KERNELS)

/* Elements `from` to `count`: the whole of the scalar kernels, and the ends of rows in the others. */
LW_INLINE void lw_interleave_from(uint8_t *const *planes, uint8_t *target, size_t from, size_t count) {
    for (size_t i = from; i < count; i++)
        for (size_t c = 0; c < 3; c++)
            target[3 * i + c] = planes[c][i];
}

LW_INLINE void lw_normalize_from(const uint8_t *pixels, const lw_normalization *by, uint8_t *target,
                                 size_t from, size_t count) {
    for (size_t i = from; i < count; i++) {
        const float scaled = (float)pixels[i] * by->scales[i % LW_NORMALIZE_PERIOD];
        const float real = scaled + by->biases[i % LW_NORMALIZE_PERIOD];
        memcpy(target + sizeof real * i, &real, sizeof real);
    }
}

#endif
