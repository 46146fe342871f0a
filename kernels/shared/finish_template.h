/* The loops of lw_output_kernel.finish, specialised for each kind of stage. A tier defines, before this:
 *
 *   strip                            what 16 columns need, held in registers over all rows
 *   open_strip(stage, column, form)  makes one
 *   finish_row(strip, sums, row_scale, out, columns, form)
 *                                    stores one row of it, of `columns` elements, or 16 if that is more
 *
 * `form` is a lw_stage_form, whose kind is a constant, and `row_scale` is read only if form.per_row. A tier
 * may define STRIP_COLUMNS to stand for 16 in all this, even as a value that is known only at run time. */
#ifndef STRIP_COLUMNS
#define STRIP_COLUMNS 16
#endif

LW_INLINE void finish_as(const lw_results *shared, const lw_stage *stage, lw_stage_form form) {
    const lw_results results = *shared;
    const float *row_scales = stage->row_scales;
    for (size_t column = 0; column < results.columns; column += STRIP_COLUMNS) {
        const strip columns = open_strip(stage, column, form);
        for (size_t line = 0; line < results.lines; line++) {
            const int32_t *sums = lw_results_row(&results, line, 0) + column;
            uint8_t *out = lw_results_out(&results, line, 0) + column * form.element_bytes;
            for (size_t row = 0; row < results.rows; row++)
                finish_row(&columns, sums + row * results.row_step, form.per_row ? row_scales[row] : 0,
                           out + (ptrdiff_t)row * results.row_stride, results.columns - column, form);
        }
    }
}

/* The rarer forms of a kind share one loop, which tests them row by row. */
LW_INLINE void finish_quantized(const lw_results *results, const lw_stage *stage, lw_stage_kind kind) {
    const bool fixed = kind > LW_STAGE_REQUANT;
    const uint8_t bytes = stage->element_bytes == 1 ? 1 : 2;
    const lw_stage_form form = {kind, bytes, !fixed && stage->row_scales, fixed && stage->shifts_left};
    if (form.element_bytes == 1 && !form.per_row && !form.shifts_left)
        finish_as(results, stage, (lw_stage_form){kind, 1, false, false});
    else
        finish_as(results, stage, form);
}

static void finish(const lw_results *results, const lw_stage *stage) {
    const bool per_row = stage->row_scales;
    switch (stage->kind) {
    case LW_STAGE_INT32:
        finish_as(results, stage, (lw_stage_form){LW_STAGE_INT32, 4, false, false});
        break;
    case LW_STAGE_FP32:
        if (per_row)
            finish_as(results, stage, (lw_stage_form){LW_STAGE_FP32, 4, true, false});
        else
            finish_as(results, stage, (lw_stage_form){LW_STAGE_FP32, 4, false, false});
        break;
    case LW_STAGE_BF16:
        finish_as(results, stage, (lw_stage_form){LW_STAGE_BF16, 2, per_row, false});
        break;
    case LW_STAGE_FP16:
        finish_as(results, stage, (lw_stage_form){LW_STAGE_FP16, 2, per_row, false});
        break;
    case LW_STAGE_REQUANT:
        finish_quantized(results, stage, LW_STAGE_REQUANT);
        break;
    case LW_STAGE_DOUBLE_ROUND:
        finish_quantized(results, stage, LW_STAGE_DOUBLE_ROUND);
        break;
    case LW_STAGE_SINGLE_ROUND:
        finish_quantized(results, stage, LW_STAGE_SINGLE_ROUND);
        break;
    }
}
