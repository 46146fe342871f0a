/* The driver for the sliding depthwise kernels: it prepares the weights of a stretch of channels, and walks
 * the lines.
 */
#include "abi/base/checked.h"
#include "dispatch/call/tasks.h"
#include "dispatch/layer/drivers/drivers.h"
#include "dispatch/layer/epilogue.h"

enum { SUM_LINES = 8 };

static bool kernel_finishes(const lw_sliding_plan *plan) {
    const lw_layer *layer = plan->common.layer;
    return layer->fits_sink || (layer->fits_fixed_sink && plan->kernel->takes_fixed_point);
}

/* From the kernel's view of an area to the layer's. */
static lw_area upright(const lw_sliding_plan *plan, const lw_area *area) {
    return plan->down == LW_Y ? *area : (lw_area){area->batch,   area->z,       area->x,      area->y,
                                                  area->x_step,  area->y_step,  area->pixels, area->lines,
                                                  area->channel, area->channels};
}

/* Gives the job the part of an area's inputs that lies inside the image, and returns where that starts. */
static lw_area find_inputs(const lw_sliding_plan *plan, const lw_area *outputs, lw_sliding_job *job) {
    const lw_layer *layer = plan->common.layer;
    const lw_axis *z = &layer->axis[LW_Z], *y = &layer->axis[plan->down], *x = &layer->axis[plan->across];
    lw_area inputs = *outputs;
    inputs.z = outputs->z * z->stride - z->pad;
    inputs.y = outputs->y * y->stride - y->pad;
    inputs.x = outputs->x * x->stride - x->pad;
    size_t bottom, right;
    lw_clip(inputs.y, plan->y.input_step, (outputs->lines - 1) * plan->shape.y_stride + plan->shape.height,
            y->in, &job->above, &bottom);
    lw_clip(inputs.x, plan->x.input_step, (outputs->pixels - 1) * plan->shape.x_stride + plan->shape.width,
            x->in, &job->before, &right);
    const bool is_inside = job->above != bottom && job->before != right && inputs.z >= 0 && inputs.z < z->in;
    inputs.y += (int64_t)job->above * plan->y.input_step;
    inputs.x += (int64_t)job->before * plan->x.input_step;
    job->source_rows = is_inside ? bottom - job->above : 0;
    job->source_pixels = is_inside ? right - job->before : 0;
    job->row_stride = lw_step_stride(&layer->input, plan->down, plan->y.input_step, job->source_rows);
    job->pixel_stride = lw_step_stride(&layer->input, plan->across, plan->x.input_step, job->source_pixels);
    return upright(plan, &inputs);
}

static bool kernel_stores(const lw_sliding_plan *plan) {
    return kernel_finishes(plan) && !lw_result_waits(plan->common.layer);
}

/* Sets all but the pointers to the tensors and to scratch, and returns where the inputs start. The area's
 * channels start with a block. */
LW_INLINE lw_area start_job(const lw_sliding_plan *plan, const lw_channel_params *columns,
                            const lw_area *outputs, lw_sliding_job *job) {
    const lw_layer *layer = plan->common.layer;
    const size_t column = outputs->channel - columns->first;
    job->shape = plan->shape;
    job->flip = lw_input_flip(layer, false);
    job->lines = outputs->lines;
    job->pixels = outputs->pixels;
    job->channels = outputs->channels;
    job->weight_zeros = layer->has_weight_zeros ? columns->weight_zeros + column : NULL;
    job->is_fixed = layer->fits_fixed_sink;
    job->sink = kernel_finishes(plan)
                    ? lw_final_sink(columns, NULL, (ptrdiff_t)lw_waiting_stride(layer, outputs->channels))
                    : lw_raw_sink(columns, NULL, plan->sum_columns);
    job->sink.offsets += column;
    if (job->sink.scales)
        job->sink.scales += column;
    job->line_stride = (ptrdiff_t)outputs->pixels * job->sink.stride;
    if (kernel_stores(plan)) {
        job->sink.stride = lw_step_stride(&layer->output, plan->across, outputs->x_step, outputs->pixels);
        job->line_stride = lw_step_stride(&layer->output, plan->down, outputs->y_step, outputs->lines);
    }
    return find_inputs(plan, outputs, job);
}

static void run_area(const lw_sliding_plan *plan, const lw_channel_params *columns, const lw_area *outputs,
                     uint8_t *scratch) {
    const lw_layer *layer = plan->common.layer;
    const size_t column = outputs->channel - columns->first;
    const lw_area place = upright(plan, outputs);
    lw_sliding_job job;
    const lw_area inputs = start_job(plan, columns, outputs, &job);
    job.source = job.source_rows ? lw_area_start(&layer->input, &inputs) : NULL;
    job.fill = scratch + plan->at.fill;
    job.weights = scratch + plan->at.weights +
                  (column ? column / plan->kernel->block_channels * plan->needs.block_bytes : 0);
    job.work = scratch + plan->at.work;
    job.sink.data = kernel_stores(plan) ? lw_area_start(&layer->output, &place) : scratch + plan->at.sums;
    plan->kernel->multiply(&job);
    if (kernel_stores(plan)) {
        lw_area_stored(layer, &place);
        return;
    }
    const ptrdiff_t row_stride = plan->down == LW_Y ? job.sink.stride : job.line_stride,
                    line_stride = plan->down == LW_Y ? job.line_stride : job.sink.stride;
    lw_results results = {.sums = (int32_t *)job.sink.data,
                          .row_step = (size_t)row_stride / 4,
                          .line_step = (size_t)line_stride / 4,
                          .out = job.sink.data,
                          .row_stride = row_stride,
                          .line_stride = line_stride};
    if (kernel_finishes(plan))
        lw_area_waits(layer, &place, &results);
    else
        lw_write_area(columns, column, NULL, &place, &results);
}

/* Results that the kernel cannot store in the output go through scratch, in parts that suit the kernel: short
 * strips of one block, or pairs of lines with all channels. */
static void run_in_parts(const lw_sliding_plan *plan, const lw_channel_params *columns, const lw_area *band,
                         uint8_t *scratch) {
    /* The converter, which writes any other layout, wants long lines. */
    const bool is_tall =
        plan->kernel->block_by_block && (plan->common.layer->output.direct || plan->down == LW_X);
    const size_t least_lines =
        is_tall ? (size_t)lw_ceil_div((int64_t)band->lines, lw_ceil_div((int64_t)band->lines, SUM_LINES)) : 2;
    /* Four bytes fit in the place of a sum. */
    const size_t room =
        plan->sum_pixels * (kernel_finishes(plan) ? 4 / lw_waiting_stride(plan->common.layer, 1) : 1);
    const size_t pixels = lw_min_size(band->pixels, room / least_lines / 4 * 4),
                 lines = room / least_lines / pixels * least_lines;
    lw_area part = *band;
    for (size_t line = 0; line < band->lines; line += lines) {
        part.y = band->y + (int64_t)line * band->y_step;
        part.lines = lw_min_size(lines, band->lines - line);
        for (size_t pixel = 0; pixel < band->pixels; pixel += pixels) {
            part.x = band->x + (int64_t)pixel * band->x_step;
            part.pixels = lw_min_size(pixels, band->pixels - pixel);
            for (size_t column = 0; column < band->channels; column += plan->sum_columns) {
                part.channel = band->channel + column;
                part.channels = lw_min_size(plan->sum_columns, band->channels - column);
                run_area(plan, columns, &part, scratch);
            }
        }
    }
}

static void prepare_weights(const lw_sliding_plan *plan, const lw_channel_params *columns,
                            uint8_t *prepared) {
    const lw_layer *layer = plan->common.layer;
    const lw_sliding_weights weights = {columns->panels, columns->count,
                                        layer->has_weight_zeros ? columns->weight_zeros : NULL,
                                        columns->offsets, kernel_finishes(plan) ? &columns->stage : NULL};
    plan->kernel->prepare(&plan->shape, &weights, prepared);
}

/* An item is a band of lines, in a stretch of channels. */
static void run_item(const void *argument, size_t task, size_t item) {
    const lw_sliding_plan *plan = argument;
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
    lw_clip(band.y, plan->y.period, plan->band_lines, layer->axis[plan->down].out, &unused, &band.lines);

    lw_channel_params *columns = (lw_channel_params *)(scratch + plan->at.columns);
    if (lw_load_columns(columns, 0, band.channel, band.channels))
        prepare_weights(plan, columns, scratch + plan->at.weights);
    for (band.x = 0; band.lines && band.x < plan->x.phases; band.x++) {
        lw_clip(band.x, plan->x.period, (size_t)plan->x.longest, layer->axis[plan->across].out, &unused,
                &band.pixels);
        (kernel_stores(plan) ? run_area : run_in_parts)(plan, columns, &band, scratch);
    }
}

void lw_run_sliding(const lw_layer_plan *common) {
    const lw_sliding_plan *plan = (const lw_sliding_plan *)common;
    const lw_layer *layer = common->layer;
    for (size_t task = 0; task < common->tasks; task++) {
        uint8_t *scratch = common->scratch + task * common->task_bytes;
        lw_init_columns((lw_channel_params *)(scratch + plan->at.columns), layer, &common->format, false,
                        plan->capacity, scratch + plan->at.panels);
        memset(scratch + plan->at.fill, (uint8_t)layer->input.view.quant.zero_point, plan->capacity);
    }
    const int64_t down = plan->bands * plan->y.phases;
    lw_run_items(layer->call, common->tasks,
                 (size_t)(down * layer->axis[LW_Z].out * layer->batches) * plan->stretches, run_item, plan);
}

static void call_once(const lw_call *call, const lw_layer *layer, const lw_layer_plan *common,
                      const uint8_t *input, uint8_t *output, uint8_t *scratch) {
    const lw_sliding_plan *plan = (const lw_sliding_plan *)common;
    (void)call, (void)layer;
    lw_sliding_job job = *plan->only_call;
    job.source = input;
    job.work = scratch + plan->at.work;
    job.sink.data = output;
    plan->kernel->multiply(&job);
}

/* The only call of a small layer keeps its weights, its pixel of zero points and its job, in that order. */
const lw_channel_params *lw_keep_sliding(lw_layer_plan *common, uint8_t *memory) {
    static const lw_driver one_call = {.run = lw_run_sliding, .call_once = call_once};
    lw_sliding_plan *plan = (lw_sliding_plan *)common;
    const lw_layer *layer = common->layer;
    const lw_channel_params *columns = lw_keep_columns(layer, &common->format, false, memory);
    if (!common->job_bytes || layer->fused || !kernel_stores(plan))
        return columns;
    uint8_t *weights = memory + lw_columns_bytes(columns->capacity),
            *fill = weights + (plan->at.fill - plan->at.weights);
    lw_sliding_job *job = (lw_sliding_job *)(weights + (plan->at.work - plan->at.weights));
    const lw_area whole = {.y_step = 1,
                           .x_step = 1,
                           .lines = (size_t)plan->y.longest,
                           .pixels = (size_t)plan->x.longest,
                           .channels = (size_t)layer->n};
    start_job(plan, columns, &whole, job);
    prepare_weights(plan, columns, weights);
    job->weights = weights;
    job->fill = memset(fill, (uint8_t)layer->input.view.quant.zero_point, plan->capacity);
    plan->only_call = job;
    common->driver = &one_call;
    return columns;
}
