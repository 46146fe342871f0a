#include "dispatch/layer/fusion.h"

/* Vector kernels like long rows. */
static void join_rows(lw_block *block, bool has_second) {
    const ptrdiff_t width = (ptrdiff_t)block->columns;
    if (block->out_stride == width && block->in[0].stride == width &&
        (!has_second || block->in[1].stride == width)) {
        block->columns *= block->rows;
        block->rows = 1;
    }
}

void lw_run_post_ops(const lw_layer *layer, const lw_area *area, const lw_results *results,
                     const lw_results *target) {
    const lw_post_ops *ops = layer->fused;
    const bool adds = ops->residual.view.elements;
    lw_results residual = *results;
    if (adds && ops->residual.direct) {
        lw_aim_results(&ops->residual, area, &residual);
    } else if (adds) {
        residual.out += area->channels;
        lw_convert_area(layer, &ops->residual, area, residual.out, (size_t)residual.line_stride,
                        (size_t)residual.row_stride);
    }
    for (size_t line = 0; line < area->lines; line++) {
        const lw_results *const terms[] = {results, &residual}, *first = terms[ops->residual_first],
                                *second = terms[!ops->residual_first];
        lw_block block = {{{lw_results_out(first, line, 0), first->row_stride, false},
                           {lw_results_out(second, line, 0), second->row_stride, false}},
                          lw_results_out(target, line, 0),
                          target->row_stride,
                          area->pixels,
                          area->channels};
        join_rows(&block, adds);
        if (adds) {
            lw_run_binary(&ops->add, &block);
            block = lw_block_in_place(block.out, block.out_stride, NULL, 0, block.rows, block.columns);
        }
        if (ops->table.dtype != LW_ABSENT)
            lw_run_lookup(&ops->lookup, &block);
    }
}
