/* Chooses the way to the output, the sizes of strips, blocks and bands, and the scratch. */
#include "dispatch/preproc/plan.h"

#include "abi/base/checked.h"
#include "dispatch/call/tasks.h"
#include "dispatch/rows/fuse.h"

enum { MAX_STRIP_WIDTH = 1024, BLOCK_BYTES = 1 << 17, BANDS_PER_TASK = 4, PIXELS_PER_NANOSECOND = 2 };

/* Columns of the frame in a run: what a strip should read, to stay in the cache, and the most. */
enum { USUAL_RUN = 2048, MAX_RUN = 4096 };

static const lw_preproc_kernels *const kernel_tables[] = {LW_PREPROC_KERNELS(LW_ROW)};

/* At an odd whole ratio, such as 1, every centre falls on a centre. */
static bool needs_blending(const lw_span *span) {
    return span->size % span->resized || span->size / span->resized % 2 == 0;
}

/* Whether, in memory, a pixel's channels come before the next pixel. */
static bool has_channels_last(const lw_picture *output) {
    const unsigned channel = output->axis[LW_CHANNEL], x = output->axis[LW_X];
    const lw_view *view = &output->view;
    if (view->kind == LW_TILED)
        return view->tile_sizes[channel] > 1 && (channel > x || view->inner_block[channel] > 1);
    return lw_magnitude(view->strides[channel]) < lw_magnitude(view->strides[x]);
}

static void choose_way_out(lw_preproc_plan *plan, lw_tiers tiers) {
    const lw_picture *output = &plan->preproc->output;
    const lw_view *view = &output->view;
    const ptrdiff_t bytes = view->type->bytes;
    const bool per_channel =
        view->quant.scheme == LW_QUANT_PER_AXIS && view->quant.axis == output->axis[LW_CHANNEL];
    plan->by_table = bytes == 1 && (view->quant.scheme <= LW_QUANT_PER_TENSOR || per_channel);
    plan->writer = (lw_box_writer){view, tiers, !plan->by_table, (uint8_t)plan->preproc->params.round_mode,
                                   output->axis[LW_CHANNEL]};
    plan->interleaved = plan->preproc->channels == 3 && has_channels_last(output);
    plan->direct = view->kind == LW_STRIDED && (plan->by_table || view->dtype == LW_FP32) &&
                   lw_picture_stride(output, LW_X) == (plan->interleaved ? 3 : 1) * bytes &&
                   (!plan->interleaved || lw_picture_stride(output, LW_CHANNEL) == bytes);
}

static size_t block_row_bytes(const lw_preproc_plan *plan) {
    return (size_t)plan->strip_width * plan->preproc->channels * (plan->by_table ? 1 : sizeof(float));
}

/* A block of whole tiles is one piece for the converter. */
static int32_t choose_block_rows(const lw_preproc_plan *plan) {
    const lw_picture *output = &plan->preproc->output;
    const int64_t rows =
        lw_min((int64_t)(BLOCK_BYTES / block_row_bytes(plan)), lw_picture_size(output, LW_Y));
    const int64_t tile = output->view.kind == LW_TILED ? output->view.tile_sizes[output->axis[LW_Y]] : 1;
    return plan->direct ? 1 : (int32_t)(tile < rows ? rows / tile * tile : rows);
}

static size_t take(size_t *used, size_t bytes) {
    const size_t start = *used;
    *used += (size_t)lw_round_up((int64_t)bytes, LW_SCRATCH_ALIGN);
    return start;
}

/* The most columns of the frame that a strip reads, in whole steps. */
static int32_t strip_reach(const lw_preproc_plan *plan) {
    const lw_span *span = &plan->preproc->spans[LW_X];
    const int64_t apart = lw_ceil_div((int64_t)(plan->strip_width - 1) * span->size, span->resized);
    return (int32_t)lw_round_up(lw_min(apart + lw_widest_filter(span), span->size), LW_PIXEL_STEP);
}

static void lay_out_smoothing(lw_preproc_plan *plan, size_t width, size_t *used) {
    lw_strip_layout *at = &plan->layout;
    lw_smoothing *sizes = &plan->smoothing;
    const size_t run = 3 * (size_t)sizes->columns;
    const int64_t taps = lw_min(lw_widest_filter(&plan->preproc->spans[LW_X]), sizes->columns);
    sizes->taps = (int32_t)lw_round_up(taps, LW_SMOOTH_TAP_STEP);
    at->weights = take(used, width * (size_t)sizes->taps * sizeof(int16_t));
    at->starts = take(used, width * sizeof(int32_t));
    at->ring = take(used, run * (size_t)sizes->rows);
    at->sums_down = take(used, run * sizeof(int32_t));
    at->levels[0] = take(used, run * sizeof(int16_t));
    at->sums_across = take(used, 3 * width * sizeof(int32_t));
}

static void lay_out_blending(lw_preproc_plan *plan, size_t width, size_t *used) {
    lw_strip_layout *at = &plan->layout;
    const size_t blended = plan->blends ? at->pitch * 2 * 3 : 0;
    at->weights = take(used, width * sizeof(int16_t));
    at->taps = take(used, blended);
    at->levels[0] = take(used, blended);
    at->levels[1] = take(used, blended);
}

/* A row of pixels has a step to spare, as the picture may start anywhere in it. */
static void lay_out(lw_preproc_plan *plan) {
    lw_strip_layout *at = &plan->layout;
    const size_t width = (size_t)lw_round_up(plan->strip_width, LW_PIXEL_STEP);
    const size_t taps = plan->smooths ? (size_t)plan->smoothing.columns : width << plan->blends;
    size_t used = 0;
    take(&used, sizeof(lw_strip));
    at->pitch = width + LW_PIXEL_STEP;
    at->columns = take(&used, taps * sizeof(int32_t));
    for (unsigned i = 0; i < plan->source_count; i++) {
        const size_t room = plan->sources[i].repeats ? 0 : plan->sources[i].window_room;
        at->windows[i] = take(&used, taps / LW_PIXEL_STEP * room * sizeof(lw_tap_window));
    }
    if (plan->smooths)
        lay_out_smoothing(plan, width, &used);
    else
        lay_out_blending(plan, width, &used);
    at->pixels = take(&used, 3 * at->pitch);
    at->packed = take(&used, plan->interleaved && !plan->by_table ? 3 * width : 0);
    at->block = take(&used, plan->direct ? 0 : block_row_bytes(plan) * (size_t)plan->block_rows);
    at->bytes = used;
    plan->scratch_bytes =
        plan->tasks * used + 3 * (plan->by_table ? LW_TABLE_BYTES : sizeof(lw_normalization));
}

static void cut_strips(lw_preproc_plan *plan, int64_t widest) {
    const int64_t width = plan->preproc->spans[LW_X].target;
    const int64_t even = lw_round_up(lw_ceil_div(width, lw_ceil_div(width, widest)), LW_PIXEL_STEP);
    plan->strip_width = (int32_t)lw_min(even, width);
    plan->strips = (size_t)lw_ceil_div(width, even);
    if (plan->smooths)
        plan->smoothing.columns = (int32_t)lw_min(strip_reach(plan), MAX_RUN);
}

/* Half of a size, in whole units. */
static int32_t halved(int32_t size, int32_t unit) {
    return (int32_t)lw_max(size / 2 / unit, 1) * unit;
}

static int64_t widest_strip(const lw_preproc_plan *plan) {
    const lw_span *span = &plan->preproc->spans[LW_X];
    const int64_t steps = (int64_t)USUAL_RUN * span->resized / span->size / LW_PIXEL_STEP;
    return plan->smooths ? lw_min(lw_max(steps, 1) * LW_PIXEL_STEP, MAX_STRIP_WIDTH) : MAX_STRIP_WIDTH;
}

static lw_status fit_budget(const lw_call *call, lw_preproc_plan *plan) {
    const size_t budget = call->context.scratch_budget;
    for (lay_out(plan); budget && lw_scratch_needed(plan->scratch_bytes) > budget; lay_out(plan)) {
        if (plan->block_rows > 1)
            plan->block_rows /= 2;
        else if (plan->strip_width > LW_PIXEL_STEP)
            cut_strips(plan, halved(plan->strip_width, LW_PIXEL_STEP));
        else if (plan->smoothing.rows > 2)
            plan->smoothing.rows = halved(plan->smoothing.rows, 2);
        else if (plan->smoothing.columns > LW_PIXEL_STEP)
            plan->smoothing.columns = halved(plan->smoothing.columns, LW_PIXEL_STEP);
        else if (plan->tasks > 1)
            plan->tasks /= 2;
        else
            return LW_FAIL(&call->report, LW_NO_MEMORY,
                           "context.scratch_budget is %zu, but the command needs at least %zu", budget,
                           lw_scratch_needed(plan->scratch_bytes));
    }
    return LW_OK;
}

int64_t lw_preproc_terms(const lw_preproc *preproc) {
    const lw_span *x = &preproc->spans[LW_X], *y = &preproc->spans[LW_Y];
    if (preproc->params.interpolation != LW_RESIZE_ANTIALIASED)
        return 1;
    return lw_ceil_div(x->size, x->resized) * lw_ceil_div(y->size, y->resized);
}

lw_status lw_plan_preproc(const lw_call *call, const lw_preproc *preproc, lw_preproc_plan *plan) {
    const lw_span *spans = preproc->spans;
    *plan = (lw_preproc_plan){.preproc = preproc, .lookup = lw_find_lookup(call->tiers)};
    LW_PICK(plan->kernels, kernel_tables, call->tiers);
    plan->blends = preproc->params.interpolation == LW_RESIZE_BILINEAR &&
                   (needs_blending(&spans[LW_X]) || needs_blending(&spans[LW_Y]));
    plan->smooths = preproc->params.interpolation == LW_RESIZE_ANTIALIASED;
    if (plan->smooths)
        plan->smoothing.rows =
            (int32_t)lw_min(lw_round_up(lw_widest_filter(&spans[LW_Y]), 2), LW_MAX_ROW_GROUP);
    if (preproc->output.view.elements == 0)
        return LW_OK;
    lw_find_sources(plan);
    choose_way_out(plan, call->tiers);
    const int64_t pixels = preproc->output.view.elements / preproc->channels * lw_preproc_terms(preproc);
    plan->tasks = lw_task_count(call, pixels / PIXELS_PER_NANOSECOND);
    cut_strips(plan, widest_strip(plan));
    plan->block_rows = choose_block_rows(plan);
    LW_TRY(fit_budget(call, plan));
    const int64_t bands = plan->tasks > 1 ? (int64_t)plan->tasks * BANDS_PER_TASK : 1;
    plan->band_rows = (int32_t)lw_ceil_div(spans[LW_Y].target, bands * plan->block_rows) * plan->block_rows;
    plan->bands = (size_t)lw_ceil_div(spans[LW_Y].target, plan->band_rows);
    return LW_OK;
}
