/* The GEMM driver's rows of input: where they lie, or else gathered and packed as its kernel wants them. */
#ifndef LW_DISPATCH_LAYER_DRIVERS_ROW_BLOCK_H
#define LW_DISPATCH_LAYER_DRIVERS_ROW_BLOCK_H

#include "dispatch/layer/blocking.h"
#include "dispatch/layer/drivers/drivers.h"
#include "dispatch/layer/drivers/patch.h"

/* The block of rows that a task has ready. It lies at the start of the task's scratch. */
typedef struct lw_row_block {
    lw_loaded_rows at;
    const uint8_t *data;
    ptrdiff_t stride;
    lw_patch *patch;   /* May be NULL. */
    bool in_patch;     /* The kernel reads the rows there. */
    int32_t *row_sums; /* Followed by the rows' zero points and scales. */
} lw_row_block;

_Static_assert(sizeof(lw_row_block) <= LW_SCRATCH_ALIGN, "the plan reserves this much");

/* Makes the rows ready that `at` names. */
void lw_load_rows(const lw_matmul_plan *plan, lw_row_block *rows, uint8_t *scratch);

#endif
