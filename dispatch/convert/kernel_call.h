/* lw_run_rows, for loops that cannot afford a call. */
#ifndef LW_DISPATCH_CONVERT_KERNEL_CALL_H
#define LW_DISPATCH_CONVERT_KERNEL_CALL_H

#include "dispatch/convert/stage.h"

void lw_shuffle_rows(const lw_convert_stage *stage, const lw_rows *rows);

LW_INLINE void lw_run_rows_inline(const lw_convert_stage *stage, unsigned kind, const lw_rows *rows,
                                  const lw_operands *operands, ptrdiff_t param_offset) {
    if (kind == LW_STAGE_CAST) {
        lw_cast cast = stage->cast;
        cast.scales = operands->scales + param_offset;
        cast.zero_points = operands->zero_points ? operands->zero_points + param_offset : NULL;
        stage->kernel.run(rows, &cast);
    } else if (kind == LW_STAGE_SHUFFLE) {
        lw_shuffle_rows(stage, rows);
    } else if (kind == LW_STAGE_ZERO) {
        lw_zero_rows(rows, stage->kernel.run);
    } else {
        (kind == stage->kind ? stage->kernel.run : stage->copy)(rows, NULL);
    }
}

#endif
