/* Takes a kernel over tensors of one shape, in blocks of rows. A tensor whose rows are not contiguous is
 * staged: copied through scratch. */
#ifndef LW_DISPATCH_ROWS_SWEEP_H
#define LW_DISPATCH_ROWS_SWEEP_H

#include "dispatch/rows/operands.h"

enum { LW_SWEEP_VIEWS = 3 };

typedef struct lw_block_place {
    size_t first_row; /* The rows before the block in row-major order, if rows are kept whole. */
    uint8_t *spare;   /* The task's `spare_bytes` of scratch. */
} lw_block_place;

typedef void (*lw_block_fn)(const lw_block *block, const void *detail, const lw_block_place *place);

typedef struct lw_sweep_axis {
    int64_t size;
    ptrdiff_t strides[LW_SWEEP_VIEWS];
    unsigned axis; /* The output's, or LW_MAX_RANK for one that stands in for a missing axis. */
} lw_sweep_axis;

typedef struct lw_sweep {
    /* The caller sets these. */
    lw_call *call;
    lw_view *views[LW_SWEEP_VIEWS]; /* The output, then the inputs, which line up with its last axes. */
    unsigned view_count;
    bool whole_rows; /* Every row is all of the output's axis `row_axis`. */
    unsigned row_axis;
    unsigned picoseconds; /* Roughly, per element on one core. */
    bool repeats;         /* The kernel takes inputs whose rows repeat one element. */
    size_t spare_bytes;   /* A multiple of LW_SCRATCH_ALIGN. */
    int64_t other_work;   /* Beside that of writing the output. */
    lw_block_fn run;
    const void *detail;
    bool reads_only; /* This pass writes no output. */

    /* The plan. */
    lw_sweep_axis
        axes[LW_MAX_RANK]; /* Innermost first, and at least two: along a row, and from row to row. */
    unsigned rank;
    bool staged[LW_SWEEP_VIEWS];
    int64_t take[2]; /* A block's size on the first two axes. */
    size_t items, tasks, task_bytes, staging[LW_SWEEP_VIEWS];
    uint8_t *scratch;
} lw_sweep;

/* Answers a query, or takes the scratch for bound views. */
lw_status lw_plan_sweep(lw_sweep *sweep);

/* Refuses scratch that overlaps a bound view that is not among the sweep's own. */
lw_status lw_check_sweep_scratch(const lw_sweep *sweep, const lw_view *view);

/* Does nothing in a query. It may be run again with another `run`. */
void lw_run_sweep(const lw_sweep *sweep);

#endif
