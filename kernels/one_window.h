/* Depthwise convolution with one output pixel, whose window lies inside the image, as in a streaming model.
 * Each input is used once, so nothing is staged. */
#ifndef LW_KERNELS_ONE_WINDOW_H
#define LW_KERNELS_ONE_WINDOW_H

#include "kernels/output.h"

/* sums[c] = offsets[c] + the sum over the taps of (input ^ flip), as uint8, times the weight. */
typedef struct lw_window_job {
    const uint8_t *input; /* [taps][channels] */
    ptrdiff_t tap_stride;
    uint8_t flip;
    const uint8_t *panels; /* [channels / 16][taps][16] int8, unaligned. */
    const int32_t *offsets;
    int32_t *sums; /* Unaligned, and padded as in output.h, as are the offsets. */
    size_t taps, channels;
} lw_window_job;

typedef struct lw_window_kernel {
    lw_tiers features;
    void (*multiply)(const lw_window_job *job);
} lw_window_kernel;

/* On the other tiers, such a layer is staged like any other. */
#define LW_WINDOW_KERNELS(ROW) ROW(AVX2, lw_one_window_avx2)
LW_DECLARE_KERNELS(lw_window_kernel, LW_WINDOW_KERNELS)

#endif
