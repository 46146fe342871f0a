/* The driver for depthwise 3 x 3: it prepares the weights of a stretch of channels, and walks the lines. */
#include "abi/checked.h"
#include "dispatch/layer/arena.h"
#include "dispatch/layer/engines.h"
#include "dispatch/layer/pixels.h"
#include "dispatch/tasks.h"

static const lw_window_kernel *const window_kernels[] = {
#ifdef LW_WITH_AVX512
    &lw_window_avx512,
#endif
#ifdef LW_WITH_AVXVNNI
    &lw_window_avxvnni,
#endif
#ifdef LW_WITH_AVX2
    &lw_window_avx2,
#endif
    NULL,
};

enum {
    WEIGHTS_BYTES = 14 << 10, /* Prepared weights stay in L1. */
    SUM_COUNT = 3072,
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
    inputs.y = 0;
    inputs.x = outputs->x * x->stride - x->pad;
    size_t end;
    lw_clip(inputs.x, plan->x.input_step, (outputs->pixels - 1) * job->stride + 3, x->in, &job->before, &end);
    job->source_pixels = end - job->before;
    job->pixel_stride = lw_step_stride(&layer->input, LW_X, plan->x.input_step, job->source_pixels);
    inputs.x += (int64_t)job->before * plan->x.input_step;
    const uint8_t *top = job->source_pixels && inputs.z >= 0 && inputs.z < z->in
                             ? lw_area_start(&layer->input, &inputs)
                             : NULL;
    for (int64_t i = 0; i < LW_WINDOW_ROWS; i++) {
        const int64_t row = outputs->y * y->stride - y->pad + i * plan->y.input_step;
        job->rows[i] = top && row >= 0 && row < y->in ? top + row * layer->input.stride[LW_Y] : NULL;
    }
}

static void run_area(const lw_window_plan *plan, const lw_columns *columns, const lw_area *outputs,
                     bool fused, uint8_t *scratch) {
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
        .sink = fused ? lw_fused_sink(columns, lw_area_start(output, outputs),
                                      lw_step_stride(output, LW_X, outputs->x_step, outputs->pixels))
                      : lw_raw_sink(columns, results.sums, results.row_step),
        .line_stride = fused ? lw_step_stride(output, LW_Y, outputs->y_step, outputs->lines)
                             : (ptrdiff_t)(4 * results.line_step)};
    find_inputs(plan, outputs, &job);
    plan->kernel->multiply(&job);
    if (!fused)
        lw_write_area(columns, 0, NULL, outputs, &results);
}

/* An item is the lines of one tile, across the image, in a stretch of channels. */
static void run_item(const void *argument, size_t task, size_t item) {
    const lw_window_plan *plan = argument;
    const lw_layer *layer = plan->common.layer;
    uint8_t *scratch = plan->common.scratch + task * plan->common.task_bytes;
    const int64_t lines = 3 - plan->y.stride, width = layer->axis[LW_X].out;
    int64_t rest = (int64_t)item;
    lw_area outputs = {.y_step = plan->y.period, .x_step = plan->x.period};
    outputs.y = lw_take_digit(&rest, lw_ceil_div(plan->y.longest, lines)) * lines * plan->y.period;
    outputs.y += lw_take_digit(&rest, plan->y.phases);
    outputs.z = lw_take_digit(&rest, layer->axis[LW_Z].out);
    outputs.batch = lw_take_digit(&rest, layer->batches);
    outputs.channel = (size_t)rest * plan->columns;
    outputs.channels =
        (size_t)rest + 1 == plan->stretches ? (size_t)layer->n - outputs.channel : plan->columns;
    size_t unused;
    lw_clip(outputs.y, plan->y.period, (size_t)lines, layer->axis[LW_Y].out, &unused, &outputs.lines);

    lw_columns *columns = (lw_columns *)(scratch + plan->at.columns);
    if (lw_load_columns(columns, 0, outputs.channel, outputs.channels))
        prepare_weights(plan, columns, scratch + plan->at.weights);
    const bool fused = layer->fits_sink && layer->output.direct;
    const size_t step = fused ? (size_t)plan->x.longest : plan->sum_pixels;
    for (int64_t phase = 0; outputs.lines && phase < plan->x.phases; phase++) {
        for (outputs.x = phase; outputs.x < width; outputs.x += (int64_t)step * plan->x.period) {
            lw_clip(outputs.x, plan->x.period, step, width, &unused, &outputs.pixels);
            run_area(plan, columns, &outputs, fused, scratch);
        }
    }
}

static void run(const lw_plan *common) {
    const lw_window_plan *plan = (const lw_window_plan *)common;
    const lw_layer *layer = common->layer;
    for (size_t task = 0; task < common->tasks; task++) {
        uint8_t *scratch = common->scratch + task * common->task_bytes;
        lw_init_columns((lw_columns *)(scratch + plan->at.columns), layer, &common->format,
                        plan->kernel->signed_input, plan->capacity, scratch + plan->at.panels);
        memset(scratch + plan->at.fill, (uint8_t)layer->input.view.quant.zero_point, plan->capacity);
    }
    const int64_t down = lw_ceil_div(plan->y.longest, 3 - plan->y.stride) * plan->y.phases;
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
    while (*row && !lw_has_tier(layer->call->tiers, (*row)->tier))
        row++;
    plan->kernel = *row;
    plan->y = lw_make_lattice(&layer->axis[LW_Y]);
    plan->x = lw_make_lattice(&layer->axis[LW_X]);
    if (!plan->kernel || !is_three_by_three(layer, plan))
        return false;
    const int64_t macs = lw_product(lw_product(layer->rows, layer->n), layer->k);
    plan->common = (lw_plan){.layer = layer,
                             .name = plan->kernel->name,
                             .format = {LW_WINDOW_BLOCK, 1, (uint32_t)layer->n},
                             .tasks = lw_task_count(layer->call, macs / plan->kernel->macs_per_ns),
                             .run = run};
    size_blocks(layer, plan);
    return lw_within_budget(layer->call, plan->common.tasks, plan->common.task_bytes);
}
