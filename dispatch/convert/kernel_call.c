/* One call of a stage's kernel. */
#include "dispatch/convert/kernel_call.h"

void lw_zero_rows(const lw_rows *rows, lw_convert_fn copy) {
    static const uint8_t zeros[64];
    if (rows->count <= sizeof zeros) {
        copy(&(lw_rows){zeros, rows->target, 0, rows->target_stride, rows->rows, rows->count}, NULL);
        return;
    }
    for (ptrdiff_t row = 0; row < (ptrdiff_t)rows->rows; row++)
        memset(rows->target + row * rows->target_stride, 0, rows->count);
}

/* One pass over the rows for each vector of a step. Turns that are left over take a step that overlaps. */
void lw_shuffle_rows(const lw_convert_stage *stage, const lw_rows *rows) {
    const lw_shuffle_plan *plan = &stage->shuffle;
    const ptrdiff_t *stride = stage->dims[plan->repeat].stride;
    const ptrdiff_t last = (ptrdiff_t)(rows->count - plan->group);
    const size_t steps = rows->count / plan->group;
    lw_shuffle shuffle = {plan->windows, 0, stride[LW_FROM] * plan->group, stride[LW_TO] * plan->group};
    for (size_t v = 0; v < plan->vectors; v++) {
        lw_rows part = *rows;
        part.target += lw_min_size(v * LW_WINDOW_BYTES, plan->last_offset);
        part.count = steps;
        shuffle.window_count = plan->window_counts[v];
        stage->kernel.run(&part, &shuffle);
        if (steps * plan->group < rows->count) {
            part.source += last * stride[LW_FROM];
            part.target += last * stride[LW_TO];
            part.count = 1;
            stage->kernel.run(&part, &shuffle);
        }
        shuffle.windows += shuffle.window_count;
    }
}

void lw_run_rows(const lw_convert_stage *stage, unsigned kind, const lw_rows *rows,
                 const lw_operands *operands, ptrdiff_t param_offset) {
    lw_run_rows_inline(stage, kind, rows, operands, param_offset);
}
