/* The antialiased resize, in which every pixel of the crop counts. For each row of a strip, the frame's rows
 * under the filter are summed down, and then the columns across.
 *
 * A run is as many columns of the frame as the scratch holds. Usually one run covers the strip, and then its
 * tables and its coloured rows are kept from one row of the output to the next. */
#include "dispatch/preproc/plan.h"

#include "abi/base/checked.h"

/* The strip's pixel i. */
static lw_filter filter_across(const lw_preproc_plan *plan, const lw_strip *strip, int32_t i) {
    const lw_span *span = &plan->preproc->spans[LW_X];
    return lw_filter_at(span, strip->left + strip->margin - span->lead + i);
}

/* Each pixel of the strip gets `taps` weights, which are zero outside its filter and outside the run. */
static void prepare_weights(const lw_preproc_plan *plan, lw_strip *strip, int32_t left, int32_t right) {
    const int32_t taps = plan->smoothing.taps;
    int32_t *starts = lw_strip_buffer(strip, plan->layout.starts);
    int16_t *weights = lw_strip_buffer(strip, plan->layout.weights);
    memset(starts, 0, strip->count * sizeof *starts);
    memset(weights, 0, strip->count * (size_t)taps * sizeof *weights);
    for (int32_t i = 0; i < strip->shown; i++, weights += taps) {
        const lw_filter filter = filter_across(plan, strip, i);
        const int32_t first = (int32_t)lw_max(filter.first, left), end = (int32_t)lw_min(filter.end, right);
        if (first >= end)
            continue;
        starts[i] = (int32_t)lw_min(first - left, plan->smoothing.columns - taps);
        lw_filter_weights(&filter, first, end, weights + (first - left - starts[i]));
    }
}

/* The last column is repeated up to a whole step. */
static void prepare_run(const lw_preproc_plan *plan, lw_strip *strip, int32_t left) {
    const int32_t right = (int32_t)lw_min(left + plan->smoothing.columns, strip->reach[1]);
    const int32_t count = (int32_t)lw_round_up(right - left, LW_PIXEL_STEP);
    int32_t *columns = lw_strip_buffer(strip, plan->layout.columns);
    for (int32_t i = 0; i < count; i++)
        columns[i] = plan->preproc->spans[LW_X].start + (int32_t)lw_min(left + i, right - 1);
    lw_prepare_taps(plan, strip, (size_t)count);
    prepare_weights(plan, strip, left, right);
    strip->run = left;
    strip->kept_rows[0] = strip->kept_rows[1] = -1;
}

void lw_start_smoothing(const lw_preproc_plan *plan, lw_strip *strip) {
    strip->run = -1;
    if (strip->shown) {
        strip->reach[0] = filter_across(plan, strip, 0).first;
        strip->reach[1] = filter_across(plan, strip, strip->shown - 1).end;
    }
}

/* Row y of the crop, with its colour. Its planes lie `columns` apart, in slot y of a ring. */
static const uint8_t *colored_row(const lw_row_worker *at, int32_t y) {
    const lw_preproc_plan *plan = at->plan;
    const size_t columns = (size_t)plan->smoothing.columns, slot = (size_t)(y % plan->smoothing.rows);
    uint8_t *row = lw_strip_buffer(at->strip, plan->layout.ring + slot * 3 * columns);
    int32_t *kept = at->strip->kept_rows;
    if (y >= kept[0] && y < kept[1])
        return row;
    lw_read_taps(at, plan->preproc->spans[LW_Y].start + y,
                 (uint8_t *const[]){row, row + columns, row + 2 * columns});
    kept[0] = y == kept[1] ? (int32_t)lw_max(kept[0], y + 1 - plan->smoothing.rows) : y;
    kept[1] = y + 1;
    return row;
}

static void sum_down(const lw_row_worker *at, const lw_filter *filter, int16_t *levels) {
    const lw_preproc_plan *plan = at->plan;
    const size_t columns = (size_t)plan->smoothing.columns;
    int32_t *sums = lw_strip_buffer(at->strip, plan->layout.sums_down);
    for (int32_t top = filter->first; top < filter->end; top += plan->smoothing.rows) {
        const int32_t rows = (int32_t)lw_min(plan->smoothing.rows, filter->end - top);
        lw_row_group group;
        group.count = (size_t)lw_round_up(rows, 2);
        group.is_first = top == filter->first;
        group.is_last = top + rows == filter->end;
        for (int32_t i = 0; i < rows; i++)
            group.rows[i] = colored_row(at, top + i);
        lw_filter_weights(filter, top, top + rows, group.weights);
        if (rows % 2) {
            group.rows[rows] = group.rows[0];
            group.weights[rows] = 0;
        }
        for (size_t start = 0; start < at->colors * columns; start += columns)
            plan->kernels->smooth_down(&group, start, start + at->strip->taps[0].count, sums, levels);
    }
}

void lw_smooth_row(const lw_row_worker *at, int32_t resized) {
    const lw_preproc_plan *plan = at->plan;
    const lw_strip_layout *layout = &plan->layout;
    const lw_filter down = lw_filter_at(&plan->preproc->spans[LW_Y], resized);
    lw_strip *strip = at->strip;
    int16_t *levels = lw_strip_buffer(strip, layout->levels[0]);
    int32_t *sums = lw_strip_buffer(strip, layout->sums_across);
    for (int32_t left = strip->reach[0]; left < strip->reach[1]; left += plan->smoothing.columns) {
        if (strip->run != left)
            prepare_run(plan, strip, left);
        sum_down(at, &down, levels);
        const lw_column_weights across = {.starts = lw_strip_buffer(strip, layout->starts),
                                          .weights = lw_strip_buffer(strip, layout->weights),
                                          .taps = (size_t)plan->smoothing.taps,
                                          .count = strip->count,
                                          .is_first = left == strip->reach[0]};
        for (size_t c = 0; c < at->colors; c++)
            plan->kernels->smooth_across(&across, levels + c * (size_t)plan->smoothing.columns,
                                         sums + c * strip->count, at->shown[c]);
    }
}
