/* Convolution in which neighbouring output channels read different inputs: depthwise, and narrow groups.
 *
 * A block is 16 output channels. Its input is first staged as positions of 16 lanes, one for each output
 * channel. A lane is 4 bytes and holds `lane_taps` inputs, which one multiply-add instruction sums: for
 * depthwise the same channel in successive rows, for groups successive channels of one pixel. Neighbouring
 * outputs reuse the staged positions, and multiplying meets no border. */
#ifndef LW_KERNELS_DEPTHWISE_H
#define LW_KERNELS_DEPTHWISE_H

#include "kernels/output.h"

enum { LW_BLOCK_CHANNELS = 16, LW_POSITION_BYTES = 64 };

/* Stages [rows][before + pixels + after] positions. Inputs are byte ^ flip; outside the source, fill ^ flip.
 */
typedef struct lw_staging_job {
    uint8_t *staged;
    const uint8_t *source; /* [source_rows][pixels]; 16 bytes are readable at each pixel or window. */
    ptrdiff_t row_stride, pixel_stride;
    size_t source_rows;
    ptrdiff_t first_row; /* Staged row i starts at source row first_row + i * row_step. */
    size_t rows, row_step;
    size_t before, pixels, after;
    uint8_t fill, flip;
    /* Groups only. Lane n of plane p starts at channel windows[n / 4] + firsts[n] + p * lane_taps. What would
     * lie past the window's 16 bytes has a weight of zero, and may be anything. */
    size_t planes, plane_bytes;
    uint8_t windows[LW_BLOCK_CHANNELS / 4], firsts[LW_BLOCK_CHANNELS];
} lw_staging_job;

/* One multiply-add of every output: a position, times `count` rows of the panel. */
typedef struct lw_tap {
    uint32_t offset; /* Bytes from the output's first position. */
    uint16_t first_k, count;
} lw_tap;

/* Sums input * (weight - weight zero) for [lines][pixels] outputs of one block. */
typedef struct lw_depthwise_job {
    const uint8_t *staged;
    size_t line_step, pixel_step; /* Bytes in `staged` from output to output. */
    size_t lines, pixels, channels;
    const lw_tap *taps;
    size_t tap_count;
    const uint8_t *panel;        /* [k][16] int8, unaligned. */
    size_t k_step;               /* Between the panel rows of one tap. */
    const int32_t *weight_zeros; /* NULL if all are 0. */
    uint8_t *work;               /* Aligned: a position for each tap. */
    lw_sink sink;                /* A pixel is a row. */
    ptrdiff_t line_stride;
} lw_depthwise_job;

typedef struct lw_depthwise_kernel {
    lw_tiers features;
    const char *name;
    uint8_t lane_taps;
    bool signed_input;
    uint16_t macs_per_ns;
    void (*pack_rows)(const lw_staging_job *job);
    void (*pack_groups)(const lw_staging_job *job);
    void (*multiply)(const lw_depthwise_job *job);
} lw_depthwise_kernel;

#define LW_DEPTHWISE_KERNELS(ROW)                                                                            \
    ROW(SVE, lw_depthwise_sve)                                                                               \
    ROW(DOTPROD, lw_depthwise_dotprod)                                                                       \
    ROW(NEON, lw_depthwise_neon)                                                                             \
    ROW(AVX512, lw_depthwise_avx512)                                                                         \
    ROW(AVXVNNI, lw_depthwise_avxvnni)                                                                       \
    ROW(AVX2, lw_depthwise_avx2)                                                                             \
    ROW(HIGHWAY, lw_depthwise_highway)                                                                       \
    ROW(SCALAR, lw_depthwise_scalar)
LW_DECLARE_KERNELS(lw_depthwise_kernel, LW_DEPTHWISE_KERNELS)

/* Source row `row` and the step between its pixels; outside the source, 16 bytes of fill and a step of 0. */
static inline const uint8_t *lw_source_row(const lw_staging_job *job, ptrdiff_t row, const uint8_t *fill,
                                           ptrdiff_t *step) {
    const bool inside = (size_t)row < job->source_rows;
    *step = inside ? job->pixel_stride : 0;
    return inside ? job->source + row * job->row_stride : fill;
}

#endif
