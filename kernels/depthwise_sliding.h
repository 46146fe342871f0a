/* Depthwise convolution, and on some tiers narrow groups, by a window that slides over the image: no tile of
 * it is copied first, and the kernel itself puts the zero point where a window leaves the image. */
#ifndef LW_KERNELS_DEPTHWISE_SLIDING_H
#define LW_KERNELS_DEPTHWISE_SLIDING_H

#include "kernels/output.h"

enum { LW_SLIDING_PANEL = 16 };

/* Dilation is left to the driver, which states it by the strides of the source. */
typedef struct lw_sliding_shape {
    size_t height, width, y_stride, x_stride;
    size_t group; /* The input channels of a group, and its output channels too. */
    bool turned;  /* The image's axes are swapped, so the weights' taps run down first, and then across. */
} lw_sliding_shape;

/* The weights of at least 16 channels. Panels have 16 columns, and a k_group of 1; but of 4 for groups of 16.
 */
typedef struct lw_sliding_weights {
    const uint8_t *panels;
    size_t channels;
    const int32_t *zeros; /* NULL if all are 0. */
    const int32_t *offsets;
    const lw_stage *stage; /* NULL for a raw sink. */
} lw_sliding_weights;

/* A raw sink may be written at any column, up to a whole block, or a power of two from 16 on that holds them
 * all. */
typedef struct lw_sliding_job {
    lw_sliding_shape shape;
    const uint8_t
        *source; /* [source_rows][source_pixels]: the part of the inputs that is inside the image. */
    ptrdiff_t row_stride, pixel_stride;
    size_t source_rows, source_pixels;
    size_t above, before; /* Rows and pixels of padding that come first. */
    const uint8_t *fill;  /* A pixel of zero points. */
    uint8_t flip;
    size_t lines, pixels, channels;
    const uint8_t *weights;      /* What `prepare` wrote, block after block. */
    const int32_t *weight_zeros; /* NULL if all are 0. */
    uint8_t *work;               /* Aligned. */
    lw_sink sink;                /* A pixel is a row. */
    ptrdiff_t line_stride;
    bool is_fixed; /* The final sink has the fixed-point stage that `prepare` was given. */
} lw_sliding_job;

/* What a kernel needs for one shape. The bytes are multiples of 64. */
typedef struct lw_sliding_needs {
    size_t block_bytes; /* Of one block's prepared weights; 0 if it does not take the shape. */
    size_t work_bytes;
    size_t most_lines; /* In a job; 0 for any number. */
} lw_sliding_needs;

typedef struct lw_sliding_kernel {
    lw_tiers features;
    const char *name;
    uint16_t macs_per_ns;
    uint8_t lane_taps; /* Of a kernel that takes groups: the products that one multiply sums in a lane. */
    uint8_t block_channels;
    /* It takes the whole image through one block, and then the next. Otherwise it takes a few pixels through
     * all blocks, whose weights must then fit L1. */
    bool block_by_block;
    bool takes_fixed_point;
    lw_sliding_needs (*needs)(const lw_sliding_shape *shape);
    void (*prepare)(const lw_sliding_shape *shape, const lw_sliding_weights *weights, uint8_t *prepared);
    void (*multiply)(const lw_sliding_job *job);
} lw_sliding_kernel;

/* The cheapest that takes the shape wins, or the earlier of two equals. */
#define LW_SLIDING_KERNELS(ROW)                                                                              \
    ROW(NEON, lw_depthwise_3x3_neon)                                                                         \
    ROW(AVX512, lw_depthwise_3x3_avx512)                                                                     \
    ROW(AVX512, lw_depthwise_strips_avx512)                                                                  \
    ROW(AVXVNNI, lw_depthwise_3x3_avxvnni)                                                                   \
    ROW(AVX2, lw_depthwise_3x3_avx2)                                                                         \
    ROW(AVX2, lw_groups_of_8_avx2)
LW_DECLARE_KERNELS(lw_sliding_kernel, LW_SLIDING_KERNELS)

#endif
