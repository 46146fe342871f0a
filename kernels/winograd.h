/* Exact integer Winograd convolution, F(m x m, 3 x 3): a tile of m x m outputs takes (m + 2)^2 multiplies for
 * each pair of channels, in place of 9 m^2.
 *
 * Transformed filters are up to eight times the size of the weights, so none are stored. A kernel makes them
 * from the panels, one row of positions at a time, and uses them for all tiles while they are in L1. */
#ifndef LW_KERNELS_WINOGRAD_H
#define LW_KERNELS_WINOGRAD_H

#include "kernels/output.h"

/* The transformed inputs of a block of tiles, for a slice of the channels. */
typedef struct lw_winograd_inputs {
    uint8_t *data;
    size_t position_bytes; /* It has room for `tiles`, rounded up to tile_rows. */
    size_t tiles, channels;
} lw_winograd_inputs;

/* A strip of the padded image, m + 2 rows high. Past the channels, to a multiple of channel_align, a pixel is
 * zeros. */
typedef struct lw_winograd_patch {
    const uint8_t *data;
    size_t row_stride, pixel_stride;
    uint8_t flip; /* byte ^ flip is int8. */
} lw_winograd_patch;

/* Some panels of 16 columns, with a k_group of 4, from the slice's first channel on. */
typedef struct lw_winograd_weights {
    const uint8_t *data;
    size_t tap_bytes, panel_bytes;
    size_t panels; /* At most strip_panels. */
} lw_winograd_weights;

/* Where a tile starts in a sink, and how much of it lies inside the image. */
typedef struct lw_winograd_place {
    ptrdiff_t offset;
    uint8_t lines, pixels;
} lw_winograd_place;

/* The sums of those panels, as [m lines][tiles * m rows][columns]. */
typedef struct lw_winograd_sums {
    int32_t *data;
    size_t row_step, line_step;
    const int32_t *offsets; /* The sums start from these; if NULL, from what they hold. */
    /* Only for a kernel that stores. Not NULL: the sums go to this final sink instead. */
    const lw_winograd_place *places;
    lw_sink sink;
    ptrdiff_t line_stride;
    size_t columns;
} lw_winograd_sums;

/* In cycles for one position, as measured. */
typedef struct lw_winograd_costs {
    uint8_t macs_per_cycle;
    uint8_t filters; /* 16 channels of a panel. */
    uint8_t inputs;  /* channel_align channels of a tile. */
    uint8_t outputs; /* A panel of a tile. */
} lw_winograd_costs;

typedef struct lw_winograd_kernel {
    lw_tiers features;
    const char *name;
    bool stores; /* It takes a final sink. */
    uint8_t m, tile_rows, strip_panels;
    /* At one position, a tile takes two bytes for each channel, rounded up to channel_align, plus row_extra.
     */
    uint8_t channel_align, row_extra;
    uint16_t slice_channels; /* The most that it takes at a time: a multiple of channel_align. */
    uint32_t filter_bytes;
    lw_winograd_costs costs;
    /* Transforms `count` tiles that lie side by side into the tiles from `first` on. */
    void (*transform_inputs)(const lw_winograd_patch *patch, const lw_winograd_inputs *inputs, size_t first,
                             size_t count);
    /* Once all tiles are transformed. May be NULL. */
    void (*seal_inputs)(const lw_winograd_inputs *inputs);
    /* The aligned scratch `filters` has filter_bytes, and `products` 64 bytes for each position of each tile
     * of each of strip_panels. */
    void (*multiply)(const lw_winograd_inputs *inputs, const lw_winograd_weights *weights, uint8_t *filters,
                     int32_t *products, const lw_winograd_sums *sums);
} lw_winograd_kernel;

#define LW_WINOGRAD_KERNELS(ROW)                                                                             \
    ROW(AVX512, lw_winograd_4x4_avx512)                                                                      \
    ROW(AVXVNNI, lw_winograd_4x4_avxvnni)                                                                    \
    ROW(AVX2, lw_winograd_4x4_avx2)                                                                          \
    ROW(AVX2, lw_winograd_2x2_avx2)
LW_DECLARE_KERNELS(lw_winograd_kernel, LW_WINOGRAD_KERNELS)

#endif
