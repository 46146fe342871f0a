/* Out of cache, kernels are called on short slices, and the next block is fetched a few lines at a time in
 * between. Memory is then busy during every stage, and a block may have more rows than hardware prefetchers
 * can follow. */
#ifndef LW_DISPATCH_CONVERT_SLICES_H
#define LW_DISPATCH_CONVERT_SLICES_H

#include "dispatch/convert/prefetch.h"

enum { LW_SLICE_BYTES = 4096 };

/* Pairs are indexed by LW_FROM and LW_TO. */
typedef struct lw_cold_run {
    lw_footprint next[2]; /* Of the next block. */
    size_t lines[2];      /* How many of them to fetch during a stage; after lw_pace, during a batch. */
    size_t batch, left;   /* The calls that fetch once for all, and how many of them are to come. */
    uint8_t *results;     /* LW_SLICE_BYTES, for a cast that streams. */
} lw_cold_run;

static inline bool lw_casts_and_streams(const lw_convert_stage *stage) {
    return stage->kind == LW_STAGE_CAST && stage->stream;
}

void lw_run_cold_stage(const lw_convert_stage *stage, const size_t *factors, const lw_operands *operands,
                       lw_cold_run *cold);

/* Shares out the lines of a stage among its calls. */
void lw_pace(const lw_convert_stage *stage, lw_cold_run *cold, size_t calls);

/* Does what lw_run_rows does, for the first call of a batch, and fetches its lines. */
void lw_run_slices(const lw_convert_stage *stage, unsigned kind, const lw_rows *rows,
                   const lw_operands *operands, ptrdiff_t param_offset, lw_cold_run *cold);

#endif
