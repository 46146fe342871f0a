/* Depthwise 3 x 3 at stride 1 or 2, the common case, straight from the image with nothing staged.
 *
 * A tile is up to four pixels of two lines (one line at stride 2). It runs through all channels with a table
 * of pointers to its input pixels, in which padding points at a pixel of zero points. */
#ifndef LW_KERNELS_WINDOW_H
#define LW_KERNELS_WINDOW_H

#include "kernels/output.h"

enum { LW_WINDOW_BLOCK = 16, LW_WINDOW_ROWS = 4 };

/* Channels go in blocks of 16. There are at least 16, and the last block is the last 16: it may overlap the
 * one before. So the per-column arrays and raw sums are read and written at any column. */
typedef struct lw_window_job {
    const uint8_t
        *source; /* [source_rows][source_pixels]: the part of the inputs that is inside the image. */
    ptrdiff_t row_stride, pixel_stride;
    size_t source_rows, source_pixels;
    size_t above, before; /* Rows and pixels of padding that come first. */
    const uint8_t *fill;
    uint8_t flip;
    size_t stride, lines, pixels, channels;
    const uint8_t *weights;      /* What `prepare` wrote, block after block. */
    const int32_t *weight_zeros; /* NULL if all are 0. */
    lw_sink sink;                /* A pixel is a row. */
    ptrdiff_t line_stride;
} lw_window_job;

typedef struct lw_window_kernel {
    lw_tier tier;
    const char *name;
    bool signed_input;
    uint8_t macs_per_ns;
    uint16_t block_bytes; /* Of one block's prepared weights; a multiple of 64. */
    /* `panel` is [9][16] int8, and `zeros` its 16 zero points or NULL. */
    void (*prepare)(const uint8_t *panel, const int32_t *zeros, size_t stride, uint8_t *weights);
    void (*multiply)(const lw_window_job *job);
} lw_window_kernel;

/* Each is used only if its tier is the best allowed: above neon, staged inputs cost no more than these. */
#define LW_WINDOW_KERNELS(ROW)                                                                               \
    ROW(NEON, lw_window_neon)                                                                                \
    ROW(AVX512, lw_window_avx512)                                                                            \
    ROW(AVXVNNI, lw_window_avxvnni)                                                                          \
    ROW(AVX2, lw_window_avx2)
LW_DECLARE_KERNELS(lw_window_kernel, LW_WINDOW_KERNELS)

#endif
