/* The driver for depthwise 3 x 3: it prepares the weights of a stretch of channels, and walks the lines. */
#include "abi/checked.h"
#include "dispatch/layer/engines.h"
#include "dispatch/layer/pixels.h"
#include "dispatch/scratch.h"
#include "dispatch/tasks.h"

static const lw_window_kernel *const window_kernels[] = {LW_WINDOW_KERNELS(LW_ROW) NULL};

enum {
    WEIGHTS_BYTES = 14 << 10, /* Prepared weights stay in L1. */
    SUM_COUNT = 3072,
    BAND_PIXELS = 1024,
    PANEL_BYTES = 9 * LW_WINDOW_BLOCK
};

static void prepare_weights(const lw_window_plan *plan, const lw_columns *columns, uint8_t *weights) {
    for (size_t first = 0; first < columns->count;
         first += LW_WINDOW_BLOCK, weights += plan->kernel->block_bytes) {
        const size_t column = lw_min_size(first, columns->count - LW_WINDOW_BLOCK), overlap = first - column;
        const uint8_t *panel = columns->panels + 9 * first;
        uint8_t joined[PANEL_BYTES];
        for (size_t row = 0; overlap && row < PANEL_BYTES; row += LW_WINDOW_BLOCK) {
            memcpy(joined + row, panel - PANEL_BYTES + row + LW_WINDOW_BLOCK - overlap, overlap);
            memcpy(joined + row + overlap, panel + row, LW_WINDOW_BLOCK - overlap);
        }
        plan->kernel->prepare(overlap ? joined : panel,
                              plan->common.layer->has_weight_zeros ? columns->weight_zeros + column : NULL,
                              (size_t)plan->x.stride, weights);
    }
}

/* Points the job at the inputs of an area of outputs. */
static void find_inputs(const lw_window_plan *plan, const lw_area *outputs, lw_window_job *job) {
    const lw_layer *layer = plan->common.layer;
    const lw_axis *z = &layer->axis[LW_Z], *y = &layer->axis[LW_Y], *x = &layer->axis[LW_X];
    lw_area inputs = *outputs;
    inputs.z = outputs->z * z->stride - z->pad;
    inputs.y = outputs->y * y->stride - y->pad;
    inputs.x = outputs->x * x->stride - x->pad;
    size_t bottom, right;
    lw_clip(inputs.y, plan->y.input_step, (outputs->lines - 1) * job->stride + 3, y->in, &job->above,
            &bottom);
    lw_clip(inputs.x, plan->x.input_step, (outputs->pixels - 1) * job->stride + 3, x->in, &job->before,
            &right);
    if (job->above == bottom || job->before == right || inputs.z < 0 || inputs.z >= z->in)
        return;
    inputs.y += (int64_t)job->above * plan->y.input_step;
    inputs.x += (int64_t)job->before * plan->x.input_step;
    job->source = lw_area_start(&layer->input, &inputs);
    job->source_rows = bottom - job->above;
    job->source_pixels = right - job->before;
    job->row_stride = lw_step_stride(&layer->input, LW_Y, plan->y.input_step, job->source_rows);
    job->pixel_stride = lw_step_stride(&layer->input, LW_X, plan->x.input_step, job->source_pixels);
}

static void run_area(const lw_window_plan *plan, const lw_columns *columns, const lw_area *outputs,
                     bool is_final, uint8_t *scratch) {
    const lw_layer *layer = plan->common.layer;
    const lw_operand *output = &layer->output;
    lw_results results = {.sums = (int32_t *)(scratch + plan->at.sums),
                          .row_step = plan->capacity,
                          .line_step = outputs->pixels * plan->capacity};
    lw_window_job job = {
        .fill = scratch + plan->at.fill,
        .flip = lw_input_flip(layer, plan->kernel->signed_input),
        .stride = (size_t)plan->x.stride,
        .lines = outputs->lines,
        .pixels = outputs->pixels,
        .channels = outputs->channels,
        .weights = scratch + plan->at.weights,
        .weight_zeros = layer->has_weight_zeros ? columns->weight_zeros : NULL,
        .sink = is_final ? lw_final_sink(columns, lw_area_start(output, outputs),
                                         lw_step_stride(output, LW_X, outputs->x_step, outputs->pixels))
                         : lw_raw_sink(columns, results.sums, results.row_step),
        .line_stride = is_final ? lw_step_stride(output, LW_Y, outputs->y_step, outputs->lines)
                                : (ptrdiff_t)(4 * results.line_step)};
    find_inputs(plan, outputs, &job);
    plan->kernel->multiply(&job);
    if (is_final)
        lw_area_stored(layer, outputs);
    else
        lw_write_area(columns, 0, NULL, outputs, &results);
}

/* Results that fit no final sink go through scratch, a few lines or part of two at a time. */
static void run_band(const lw_window_plan *plan, const lw_columns *columns, const lw_area *band,
                     uint8_t *scratch) {
    const lw_layer *layer = plan->common.layer;
    if (layer->fits_sink) {
        run_area(plan, columns, band, true, scratch);
        return;
    }
    const size_t pixels = lw_min_size(band->pixels, plan->sum_pixels), lines = plan->sum_pixels / pixels * 2;
    lw_area part = *band;
    for (size_t line = 0; line < band->lines; line += lines) {
        part.y = band->y + (int64_t)line * band->y_step;
        part.lines = lw_min_size(lines, band->lines - line);
        for (size_t pixel = 0; pixel < band->pixels; pixel += pixels) {
            part.x = band->x + (int64_t)pixel * band->x_step;
            part.pixels = lw_min_size(pixels, band->pixels - pixel);
            run_area(plan, columns, &part, false, scratch);
        }
    }
}

/* An item is a band of lines, in a stretch of channels. */
static void run_item(const void *argument, size_t task, size_t item) {
    const lw_window_plan *plan = argument;
    const lw_layer *layer = plan->common.layer;
    uint8_t *scratch = plan->common.scratch + task * plan->common.task_bytes;
    int64_t rest = (int64_t)item;
    lw_area band = {.y_step = plan->y.period, .x_step = plan->x.period};
    const size_t stretch = (size_t)lw_take_digit(&rest, (int64_t)plan->stretches);
    band.y = lw_take_digit(&rest, plan->bands) * (int64_t)plan->band_lines * plan->y.period;
    band.y += lw_take_digit(&rest, plan->y.phases);
    band.z = lw_take_digit(&rest, layer->axis[LW_Z].out);
    band.batch = rest;
    band.channel = stretch * plan->columns;
    band.channels = stretch + 1 == plan->stretches ? (size_t)layer->n - band.channel : plan->columns;
    size_t unused;
    lw_clip(band.y, plan->y.period, plan->band_lines, layer->axis[LW_Y].out, &unused, &band.lines);

    lw_columns *columns = (lw_columns *)(scratch + plan->at.columns);
    if (lw_load_columns(columns, 0, band.channel, band.channels))
        prepare_weights(plan, columns, scratch + plan->at.weights);
    for (band.x = 0; band.lines && band.x < plan->x.phases; band.x++) {
        lw_clip(band.x, plan->x.period, (size_t)plan->x.longest, layer->axis[LW_X].out, &unused,
                &band.pixels);
        run_band(plan, columns, &band, scratch);
    }
}

static void run(const lw_layer_plan *common) {
    const lw_window_plan *plan = (const lw_window_plan *)common;
    const lw_layer *layer = common->layer;
    for (size_t task = 0; task < common->tasks; task++) {
        uint8_t *scratch = common->scratch + task * common->task_bytes;
        lw_init_columns((lw_columns *)(scratch + plan->at.columns), layer, &common->format,
                        plan->kernel->signed_input, plan->capacity, scratch + plan->at.panels);
        memset(scratch + plan->at.fill, (uint8_t)layer->input.view.quant.zero_point, plan->capacity);
    }
    const int64_t down = plan->bands * plan->y.phases;
    lw_run_items(layer->call, common->tasks,
                 (size_t)(down * layer->axis[LW_Z].out * layer->batches) * plan->stretches, run_item, plan);
}

static bool is_three_by_three(const lw_layer *layer, const lw_window_plan *plan) {
    return layer->axis[LW_Y].kernel == 3 && layer->axis[LW_X].kernel == 3 && layer->k == 9 &&
           plan->y.stride == plan->x.stride && plan->x.stride <= 2;
}

static void size_blocks(const lw_layer *layer, lw_window_plan *plan) {
    const size_t n = (size_t)layer->n,
                 most = (size_t)(WEIGHTS_BYTES / plan->kernel->block_bytes) * LW_WINDOW_BLOCK;
    /* Stretches end on cache lines, and the last one takes what is left over. */
    plan->stretches = (n + most - 1) / most;
    plan->columns = plan->stretches == 1 ? n : lw_align((n + plan->stretches - 1) / plan->stretches, 64);
    plan->stretches = (n - LW_WINDOW_BLOCK) / plan->columns + 1;
    plan->capacity = lw_align(plan->columns + LW_WINDOW_BLOCK - 1, LW_WINDOW_BLOCK);
    plan->sum_pixels = lw_align(SUM_COUNT / 2 / plan->capacity + 1, 4);
    /* Bands are many enough for threads to share, and long enough to pay for preparing the weights. */
    const int64_t tasks = (int64_t)plan->common.tasks, height = lw_max(plan->y.longest, 1);
    const int64_t wanted =
        tasks == 1 ? 1 : lw_ceil_div((plan->stretches == 1 ? 4 : 2) * tasks, (int64_t)plan->stretches);
    const int64_t lines =
        lw_min(lw_ceil_div(height, wanted), lw_max(BAND_PIXELS / lw_max(plan->x.longest, 1), 8));
    plan->band_lines = lw_align((size_t)lines, 2);
    plan->bands = lw_ceil_div(height, (int64_t)plan->band_lines);
    size_t used = 0;
    plan->at.columns = lw_reserve(&used, lw_columns_bytes(plan->capacity));
    plan->at.weights = lw_reserve(&used, plan->capacity / LW_WINDOW_BLOCK * plan->kernel->block_bytes);
    plan->at.fill = lw_reserve(&used, plan->capacity);
    plan->at.sums = lw_reserve(&used, 2 * plan->sum_pixels * plan->capacity * 4);
    plan->at.panels = lw_reserve(&used, 9 * plan->capacity);
    plan->common.task_bytes = used;
}

bool lw_plan_window(const lw_layer *layer, lw_window_plan *plan) {
    if (layer->group_channels != 1 || layer->group_columns != 1 || layer->n < LW_WINDOW_BLOCK ||
        !layer->input.direct)
        return false;
    const lw_window_kernel *const *row = window_kernels;
    while (*row && !lw_is_best_tier(layer->call->tiers, (*row)->tier))
        row++;
    plan->kernel = *row;
    plan->y = lw_make_lattice(&layer->axis[LW_Y]);
    plan->x = lw_make_lattice(&layer->axis[LW_X]);
    if (!plan->kernel || !is_three_by_three(layer, plan))
        return false;
    const int64_t macs = lw_product(lw_product(layer->rows, layer->n), layer->k);
    plan->common = (lw_layer_plan){.layer = layer,
                                   .name = plan->kernel->name,
                                   .format = {LW_WINDOW_BLOCK, 1, (uint32_t)layer->n},
                                   .tasks = lw_task_count(layer->call, macs / plan->kernel->macs_per_ns),
                                   .run = run};
    size_blocks(layer, plan);
    return lw_within_budget(layer->call, plan->common.tasks, plan->common.task_bytes);
}
