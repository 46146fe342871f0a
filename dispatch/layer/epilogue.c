#include "dispatch/layer/epilogue.h"

#include "dispatch/layer/phases.h"

LW_INLINE void pass_on(const lw_layer *layer, const lw_area *place, const lw_results *results) {
    if (LW_HAS_FUSION && layer->fused) {
        lw_results target = *results;
        if (layer->output.direct)
            lw_aim_results(&layer->output, place, &target);
        lw_run_post_ops(layer, place, results, &target);
    }
    if (!layer->output.direct)
        lw_store_area(layer, place, results->out, results->line_stride, results->row_stride);
}

void lw_write_area(const lw_channel_params *columns, size_t column, const float *row_scales,
                   const lw_area *area, lw_results *results) {
    const lw_layer *layer = columns->layer;
    const lw_area place =
        LW_HAS_TRANSPOSED_CONV && layer->phase ? lw_spread_area(layer->phase, *area) : *area;
    lw_stage stage = columns->stage;
    stage.row_scales = row_scales;
    lw_skip_stage_columns(&stage, column);
    results->lines = place.lines;
    results->rows = place.pixels;
    results->columns = place.channels;
    if (lw_result_waits(layer)) {
        results->out = (uint8_t *)results->sums;
        results->row_stride = (ptrdiff_t)(4 * results->row_step);
        results->line_stride = (ptrdiff_t)(4 * results->line_step);
    } else {
        lw_aim_results(&layer->output, &place, results);
    }
    if (columns->late_bias)
        columns->kernel->add_bias(results, columns->late_bias + column);
    columns->kernel->finish(results, &stage);
    pass_on(layer, &place, results);
}

uint8_t *lw_output_rows(const lw_layer *layer, int64_t first_row, size_t count, ptrdiff_t *stride) {
    *stride = layer->output.stride[LW_X];
    if (!layer->phase)
        return lw_rows_in_place(layer, &layer->output, first_row, count, 0);
    const lw_area place = lw_spread_area(layer->phase, lw_area_at_row(layer, first_row, count));
    *stride = lw_step_stride(&layer->output, LW_X, place.x_step, place.pixels);
    return place.pixels == count ? lw_area_start(&layer->output, &place) : NULL;
}

size_t lw_waiting_stride(const lw_layer *layer, size_t columns) {
    return layer->fused && !layer->fused->residual.direct ? 2 * columns : columns;
}

void lw_area_waits(const lw_layer *layer, const lw_area *area, lw_results *results) {
    const lw_area place = layer->phase ? lw_spread_area(layer->phase, *area) : *area;
    results->lines = place.lines;
    results->rows = place.pixels;
    results->columns = place.channels;
    pass_on(layer, &place, results);
}

void lw_area_stored(const lw_layer *layer, const lw_area *area) {
    if (!layer->fused)
        return;
    lw_results stored = {0};
    lw_aim_results(&layer->output, area, &stored);
    lw_run_post_ops(layer, area, &stored, &stored);
}
