/* A patch is a padded, channels-last copy of the pixels that a block of a convolution's rows reads. Copying
 * each pixel once costs less than gathering it for every tap, and what reads a patch meets no border. A row's
 * K inputs are a few runs of it: one for each line of the kernel, or with dilation one for each tap. */
#ifndef LW_DISPATCH_LAYER_DRIVERS_PATCH_H
#define LW_DISPATCH_LAYER_DRIVERS_PATCH_H

#include "dispatch/layer/im2col.h"

/* Lies in a task's scratch, and is followed by its tables and pixels. */
typedef struct lw_patch {
    const lw_layer *layer;
    size_t block_rows;
    size_t line_bytes, plane_bytes, run_bytes;
    uint8_t *pixels;
    size_t bytes;            /* Of the pixels: a multiple of 64. */
    const uint32_t *offsets; /* Of each run, from a row's start. */
    lw_row_runs runs;
    uint32_t *starts; /* The tables of `runs`. */
    lw_run_range *ranges;
    int64_t first_row;  /* Of the block that the tables describe; -1 at first. */
    bool skips_padding; /* The kernel sees the padding as zeros, so the ranges may leave it out. */
} lw_patch;

/* The scratch that a patch for blocks of this many rows takes, or 0 if it would not pay for this kernel. */
size_t lw_patch_bytes(const lw_layer *layer, const lw_gemm_kernel *kernel, size_t block_rows);

/* Sets a patch up in `memory`, or gives NULL if none pays or fits. */
lw_patch *lw_open_patch(const lw_layer *layer, const lw_gemm_kernel *kernel, size_t block_rows,
                        uint8_t *memory, size_t capacity);

/* Whether the kernel can multiply the rows where they lie in a patch. */
bool lw_reads_patch(const lw_layer *layer, const lw_gemm_kernel *kernel);

void lw_load_patch(lw_patch *patch, int64_t first_row, size_t count, int64_t group);

/* im2col for `count` of the loaded rows, from `first` on. It may write LW_GATHER_SLACK bytes past the last.
 */
enum { LW_GATHER_SLACK = 64 };
void lw_gather_from_patch(const lw_patch *patch, size_t first, size_t count, uint8_t *rows, size_t stride);

#endif
