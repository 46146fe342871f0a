/* FP32 tensors that a sweep's callback reads or writes row by row, beside the sweep's own views. A row is the
 * last axis. If rows are not contiguous, one at a time passes through the task's spare scratch. */
#ifndef LW_DISPATCH_ROWS_AUXILIARY_H
#define LW_DISPATCH_ROWS_AUXILIARY_H

#include "dispatch/rows/sweep.h"

typedef struct lw_auxiliary {
    lw_view view; /* May be absent. */
    bool staged;
    size_t staging; /* Where in the spare scratch. */
} lw_auxiliary;

/* lw_open_tensor, for a tensor that must be FP32 unless it is absent. */
lw_status lw_open_floats(const lw_call *call, size_t offset, const char *name, unsigned options,
                         lw_view *view);

/* lw_plan_sweep, with room for the auxiliary tensors' rows. */
lw_status lw_plan_sweep_with_auxiliaries(const lw_call *call, lw_sweep *sweep, lw_auxiliary *auxiliaries,
                                         unsigned count);

/* Where a row, counted in row-major order, is to be read or written. NULL if the view is absent. */
uint8_t *lw_auxiliary_row(const lw_auxiliary *auxiliary, size_t row, uint8_t *spare);

/* If the tensor is staged, copies an input's row into the spare scratch, or an output's from it. */
void lw_copy_auxiliary_row(lw_tiers tiers, const lw_auxiliary *auxiliary, size_t row, uint8_t *spare);

#endif
