/* Winograd kernels on 256-bit vectors. The tiers share all but the function that multiplies a wide panel. */
#ifndef LW_KERNELS_AVX2_WINOGRAD_H
#define LW_KERNELS_AVX2_WINOGRAD_H

#include "kernels/avx2/inner_product.h"
#include "kernels/winograd.h"

enum {
    SLICE_CHANNELS = 128, /* The filters of this many, for a row of positions, take most of L1. */
    WIDE_BYTES = LW_TERMS_BYTES + SLICE_CHANNELS / 4 * LW_WIDE_QUAD_BYTES,
    WIDE_PANELS = 6 /* One for each position in a row of F(4 x 4). */
};

typedef void lw_multiply_wide_fn(const lw_inner_product_job *job, const lw_outlet *outlet);

/* The functions of lw_winograd_kernel for F(4 x 4). */
void lw_winograd_inputs_4_avx2(const lw_winograd_patch *patch, const lw_winograd_inputs *inputs, size_t first,
                               size_t count);
void lw_winograd_seal_4_avx2(const lw_winograd_inputs *inputs);
void lw_winograd_multiply_4_avx2(const lw_winograd_inputs *inputs, const lw_winograd_weights *weights,
                                 uint8_t *filters, int32_t *products, const lw_winograd_sums *sums,
                                 lw_multiply_wide_fn *multiply_wide);

/* The fields that all these kernels share. */
#define LW_WINOGRAD_256_LAYOUT                                                                               \
    .tile_rows = LW_PRODUCT_ROWS, .strip_panels = 1, .channel_align = 16, .row_extra = LW_PRODUCT_ROW_EXTRA, \
    .slice_channels = SLICE_CHANNELS, .filter_bytes = WIDE_PANELS * WIDE_BYTES

#endif
