/* Folds taps into totals, and turns the totals into outputs while they are in cache. */
#ifndef LW_DISPATCH_ROWS_FOLDING_H
#define LW_DISPATCH_ROWS_FOLDING_H

#include "dispatch/rows/elementwise.h"
#include "kernels/fold.h"

typedef struct lw_folding {
    const lw_fold_kernel *kernel;
    const lw_integer_kernel *finisher;
    lw_integer_stage finish; /* From int32 to the output. Floats pass through it as their bits. */
    float divisor;           /* Of a sum of floats, or 0. */
} lw_folding;

/* With the kernels, and a `finish` that copies each total. */
lw_folding lw_folding_for(lw_tiers tiers, const lw_view *output);

/* The output's channels are contiguous, and `out_step` is the bytes from pixel to pixel. */
void lw_run_folding(const lw_folding *folding, const lw_fold *fold, uint8_t *out, ptrdiff_t out_step);

#endif
