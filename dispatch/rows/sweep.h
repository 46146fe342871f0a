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

/* `plan` is the operation's, whose first member is the sweep. */
typedef void (*lw_block_fn)(const lw_block *block, const void *plan, const lw_block_place *place);

typedef struct lw_sweep_axis {
    int64_t size;
    ptrdiff_t strides[LW_SWEEP_VIEWS];
    unsigned axis; /* The output's, or LW_MAX_RANK for one that stands in for a missing axis. */
} lw_sweep_axis;

/* What an operation says of its kernel. */
typedef struct lw_sweep_kind {
    lw_block_fn run;
    unsigned view_count;
    unsigned picoseconds; /* Roughly, per element on one core. */
    bool whole_rows;      /* Every row is all of the output's axis `row_axis`. */
    bool repeats;         /* The kernel takes inputs whose rows repeat one element. */
    bool reads_only;      /* This pass writes no output. */
    unsigned row_axis;
    size_t spare_bytes; /* A multiple of LW_SCRATCH_ALIGN. */
    int64_t other_work; /* Beside that of writing the output. */
} lw_sweep_kind;

typedef struct lw_sweep {
    lw_view views[LW_SWEEP_VIEWS]; /* The output, then the inputs, which line up with its last axes. */
    lw_sweep_kind kind;

    /* The plan. */
    lw_sweep_axis
        axes[LW_MAX_RANK]; /* Innermost first, and at least two: along a row, and from row to row. */
    unsigned rank;
    bool staged[LW_SWEEP_VIEWS];
    int64_t take[2]; /* A block's size on the first two axes. */
    size_t items, tasks, task_bytes, staging[LW_SWEEP_VIEWS];
    const lw_call *call; /* While it runs. */
} lw_sweep;

/* For open views, once `kind` is set. */
lw_status lw_plan_sweep(const lw_call *call, lw_sweep *sweep);

/* These two are steps of an operation whose plan starts with a sweep. It may run in place, and may be run
 * again with another `kind.run`. */
lw_status lw_bind_sweep(lw_call *call, void *sweep);
void lw_run_sweep(const lw_call *call, void *sweep);

/* The second half of lw_bind_sweep, for views that are bound. */
lw_status lw_take_sweep_scratch(lw_call *call, const lw_sweep *sweep);

#endif
