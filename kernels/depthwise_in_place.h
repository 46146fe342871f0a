/* Depthwise convolution for firmware: the image and the weights are both read where they lie. */
#ifndef LW_KERNELS_DEPTHWISE_IN_PLACE_H
#define LW_KERNELS_DEPTHWISE_IN_PLACE_H

#include "kernels/output.h"

/* Output pixels whose windows have the same taps inside the image; the others add nothing. Channels lie side
 * by side everywhere. Each sum is its offset plus (input - input_zero) * (weight - its zero) over the taps.
 */
typedef struct lw_in_place_job {
    const uint8_t *input; /* The first tap of the first pixel. */
    const int8_t *weights;
    size_t pixels, channels;
    size_t taps[2]; /* Down and across; each is at least 1. */
    ptrdiff_t pixel_stride, input_strides[2], weight_strides[2];
    bool signed_input;
    int32_t input_zero;
    const int32_t *weight_zeros, *offsets; /* Padded, as in output.h. */
    int32_t *sums;
    size_t row_step;
} lw_in_place_job;

typedef struct lw_in_place_kernel {
    lw_tier tier;
    const char *name;
    void (*run)(const lw_in_place_job *job);
} lw_in_place_kernel;

#define LW_IN_PLACE_KERNELS(ROW)                                                                             \
    ROW(HELIUM, lw_depthwise_in_place_helium)                                                                \
    ROW(SCALAR, lw_depthwise_in_place_scalar)
LW_DECLARE_KERNELS(lw_in_place_kernel, LW_IN_PLACE_KERNELS)

#endif
