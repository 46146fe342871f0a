/* Exact integer Winograd convolution, F(m x m, 3 x 3): a tile of m x m outputs takes (m + 2)^2 multiplies for
 * each pair of channels, in place of 9 m^2.
 *
 * The filter transform is scaled to whole numbers, and the sums wrap in int32. Dividing the scale out again
 * is exact while the true sum leaves room for its power of two, which `weight_limit` ensures. */
#ifndef LW_KERNELS_WINOGRAD_H
#define LW_KERNELS_WINOGRAD_H

#include "kernels/output.h"

enum {
    LW_WINOGRAD_COLUMNS = 16, /* Output channels in a panel. */
    LW_WINOGRAD_TILE_ROWS = 4 /* Tiles are multiplied this many at a time. */
};

/* The transformed filters of one panel at one position, and the transformed input of one tile there. */
static inline size_t lw_winograd_filter_bytes(size_t channels) {
    return 64 + (channels + 3) / 4 * 128;
}

static inline size_t lw_winograd_row_bytes(size_t channels) {
    return (channels + 15) / 16 * 32 + 8;
}

/* Transformed inputs, as [position][tile]. */
typedef struct lw_winograd_inputs {
    uint8_t *data;
    size_t position_bytes;
    size_t channels;
} lw_winograd_inputs;

/* A strip of the padded image, m + 2 rows high. Pixels are zero points past `channels`, to a multiple of 16.
 */
typedef struct lw_winograd_patch {
    const uint8_t *data;
    size_t row_stride, pixel_stride;
    uint8_t flip; /* byte ^ flip is int8. */
} lw_winograd_patch;

typedef struct lw_winograd_kernel {
    lw_tier tier;
    const char *name;
    uint32_t tag; /* Of its appendix. Any change to the filters' layout needs a new one. */
    uint8_t m;
    int32_t weight_limit; /* The magnitudes of each output channel's weights must sum to less. */
    /* Transforms channels [first, first + count) of one panel; `first` is a multiple of 4, and the calls come
     * in order. `taps` is nine panels of 16 columns with a k_group of 4, `tap_bytes` apart. Each column's sum
     * of magnitudes is added to `magnitudes`. */
    void (*transform_filters)(const uint8_t *taps, size_t tap_bytes, size_t first, size_t count,
                              size_t channels, uint8_t *filters, int32_t *magnitudes);
    /* Transforms `count` tiles that lie side by side into the tiles from `first` on. */
    void (*transform_inputs)(const lw_winograd_patch *patch, const lw_winograd_inputs *inputs, size_t first,
                             size_t count);
    /* Once all tiles are transformed. */
    void (*seal_inputs)(const lw_winograd_inputs *inputs, size_t tiles);
    /* One panel: writes products as [tile][position][16]. */
    void (*multiply)(const lw_winograd_inputs *inputs, size_t tiles, const uint8_t *filters,
                     int32_t *products);
    /* Writes the sums of `tiles` tiles, plus offsets, as [m lines][tiles * m rows][16 columns]. */
    void (*transform_outputs)(const int32_t *products, size_t tiles, const int32_t *offsets, int32_t *sums,
                              size_t row_step, size_t line_step);
} lw_winograd_kernel;

/* Largest tiles first. */
#define LW_WINOGRAD_KERNELS(ROW)                                                                             \
    ROW(AVX2, lw_winograd_4x4_avx2)                                                                          \
    ROW(AVX2, lw_winograd_2x2_avx2)
LW_DECLARE_KERNELS(lw_winograd_kernel, LW_WINOGRAD_KERNELS)

#endif
