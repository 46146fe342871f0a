/* How the float driver cuts a layer up. It follows from the shapes alone, so that a query and the call agree.
 */
#ifndef LW_DISPATCH_LAYER_FLOATS_PLAN_H
#define LW_DISPATCH_LAYER_FLOATS_PLAN_H

#include "dispatch/layer/floats/arithmetic.h"

/* An item of work is a block of rows, in one section of the columns, times a part of that section. */
typedef struct lw_float_plan {
    int64_t sections; /* The groups, unless the arithmetic's columns run across them. */
    size_t section_columns, part_columns;
    size_t block_rows, block_columns; /* The rows and columns of one multiplication. */
    bool rows_in_place;               /* The input is FP32 rows as it lies. Otherwise blocks are gathered. */
    bool sums_in_place;               /* The output can take the sums. */
    size_t row_stride, sums_stride;   /* In scratch. */
    size_t narrow_rows;               /* The 16-bit rows that are gathered at a time, to be widened. */
    size_t work_bytes, epilogue_elements;
    size_t tasks, task_bytes;
    struct {
        size_t rows, narrow, prepared, work, sums, epilogue, phase;
    } at;
} lw_float_plan;

/* The consecutive rows that one matrix serves; at least 1. */
int64_t lw_matrix_rows(const lw_layer *layer);

/* Fails only if no blocks are small enough for the budget, and then the plan has the smallest. */
bool lw_plan_floats(const lw_layer *layer, const lw_epilogue *epilogue, const lw_arithmetic *arithmetic,
                    lw_float_plan *plan);

/* Runs a plan on bound tensors, in scratch of tasks * task_bytes. It also serves fewer rows and a smaller K.
 */
void lw_run_floats(const lw_layer *layer, const lw_epilogue *epilogue, const lw_arithmetic *arithmetic,
                   const lw_float_plan *plan, uint8_t *scratch);

#endif
