/* Firmware's driver for depthwise layers of up to two axes, on an input that kernels can address. Nothing is
 * staged: each line is cut into runs of pixels whose windows meet the image alike. */
#include "abi/base/checked.h"
#include "dispatch/call/scratch.h"
#include "dispatch/layer/drivers/drivers.h"
#include "dispatch/layer/epilogue.h"

static const lw_in_place_kernel *const kernels[] = {LW_IN_PLACE_KERNELS(LW_ROW)};

enum { MOST_COLUMNS = 128, SUM_COUNT = 2048 };

/* The taps of an output that lie in the image. Moves the job's pointers to the first of them. */
static void clip_window(const lw_layer *layer, int axis, int64_t output, lw_in_place_job *job) {
    const lw_axis *along = &layer->axis[axis];
    const int64_t start = output * along->stride - along->pad;
    size_t begin, end;
    lw_clip(start, along->dilation, (size_t)along->kernel, along->in, &begin, &end);
    job->taps[axis - LW_Y] = end - begin;
    if (begin == end)
        return;
    job->input += (ptrdiff_t)(start + (int64_t)begin * along->dilation) * layer->input.stride[axis];
    job->weights += (ptrdiff_t)begin * job->weight_strides[axis - LW_Y];
}

/* `job` is clipped to the line. */
static void sum_pixels(const lw_in_place_plan *plan, const lw_area *area, lw_in_place_job *job) {
    const lw_layer *layer = plan->common.layer;
    const lw_axis *x = &layer->axis[LW_X];
    const uint8_t *const input = job->input;
    const int8_t *const weights = job->weights;
    size_t left, right; /* Whole windows lie between these. */
    lw_clip(area->x * x->stride - x->pad, x->stride, area->pixels, x->in - (x->kernel - 1) * x->dilation,
            &left, &right);
    for (size_t i = 0; i < area->pixels; i += job->pixels) {
        job->pixels = i == left && left < right ? right - left : 1;
        job->pixel_stride = lw_step_stride(&layer->input, LW_X, x->stride, job->pixels);
        clip_window(layer, LW_X, area->x + (int64_t)i, job);
        if (job->taps[0] && job->taps[1])
            plan->kernel->run(job);
        else
            for (size_t pixel = 0; pixel < job->pixels; pixel++)
                memcpy(job->sums + pixel * job->row_step, job->offsets, 4 * job->channels);
        job->sums += job->pixels * job->row_step;
        job->input = input;
        job->weights = weights;
    }
}

static void sum_area(const lw_in_place_plan *plan, const lw_channel_params *columns, const lw_area *area,
                     const lw_results *results) {
    const lw_layer *layer = plan->common.layer;
    const lw_operand *input = &layer->input;
    lw_in_place_job job = {.channels = area->channels,
                           .signed_input = columns->signed_input,
                           .input_zero = input->view.quant.zero_point,
                           .weight_zeros = columns->weight_zeros,
                           .offsets = columns->offsets,
                           .sums = results->sums,
                           .row_step = results->row_step};
    const ptrdiff_t panel_strides[] = {LW_COLUMN_PAD * (ptrdiff_t)layer->axis[LW_X].kernel, LW_COLUMN_PAD};
    for (int axis = LW_Y; axis <= LW_X; axis++) {
        const lw_axis *along = &layer->axis[axis];
        job.input_strides[axis - LW_Y] =
            lw_step_stride(input, axis, along->dilation, along->dilation < along->in ? 2 : 1);
        job.weight_strides[axis - LW_Y] =
            plan->common.in_place ? layer->weights.stride[axis] : panel_strides[axis - LW_Y];
    }
    const uint8_t *image = lw_area_start(input, &(lw_area){.batch = area->batch, .channel = area->channel});
    for (size_t line = 0; line < area->lines; line++) {
        job.input = image;
        job.weights = (const int8_t *)columns->panels;
        clip_window(layer, LW_Y, area->y + (int64_t)line, &job);
        sum_pixels(plan, area, &job);
    }
}

void lw_run_depthwise_in_place(const lw_layer_plan *common) {
    const lw_in_place_plan *plan = (const lw_in_place_plan *)common;
    const lw_layer *layer = common->layer;
    const lw_axis *y = &layer->axis[LW_Y], *x = &layer->axis[LW_X];
    lw_channel_params *columns = (lw_channel_params *)common->scratch;
    lw_init_columns(columns, layer, &common->format, layer->input.view.dtype == LW_INT8, plan->columns,
                    common->scratch + plan->at.panels);
    columns->in_place = common->in_place;
    columns->kernel_centres = true;
    const size_t n = (size_t)layer->n, stretch = common->in_place ? plan->columns : LW_COLUMN_PAD;
    lw_area area = {.y_step = 1, .x_step = 1};
    for (area.channel = 0; area.channel < n; area.channel += stretch) {
        area.channels = lw_min_size(stretch, n - area.channel);
        lw_load_columns(columns, 0, area.channel, area.channels);
        for (area.batch = 0; area.batch < layer->batches; area.batch++) {
            for (area.y = 0; area.y < y->out; area.y += (int64_t)area.lines) {
                for (area.x = 0; area.x < x->out; area.x += (int64_t)area.pixels) {
                    area.lines = lw_min_size(plan->lines, (size_t)(y->out - area.y));
                    area.pixels = lw_min_size(plan->pixels, (size_t)(x->out - area.x));
                    lw_results results = {.sums = (int32_t *)(common->scratch + plan->at.sums),
                                          .row_step = plan->columns,
                                          .line_step = plan->columns * area.pixels};
                    sum_area(plan, columns, &area, &results);
                    /* Whole lines of a flat output are one long line, which suits the output stage. */
                    lw_area written = area;
                    if (layer->output.flat && !(LW_HAS_FUSION && layer->fused)) {
                        written.pixels *= written.lines;
                        written.lines = 1;
                    }
                    lw_write_area(columns, 0, NULL, &written, &results);
                }
            }
        }
    }
}

bool lw_depthwise_in_place_applies(const lw_layer *layer) {
    const lw_axis *z = &layer->axis[LW_Z];
    return !layer->may_be_deep && layer->group_channels == 1 && layer->group_columns == 1 &&
           layer->input.direct && z->in == 1 && z->out == 1 && z->kernel == 1 && !z->pad && layer->rows;
}

bool lw_offer_depthwise_in_place(const lw_layer *layer, lw_offer *best) {
    const lw_in_place_kernel *kernel;
    LW_PICK(kernel, kernels, layer->call->tiers);
    best->kernel = kernel;
    return true;
}

bool lw_plan_depthwise_in_place(const lw_layer *layer, const lw_offer *offer, lw_driver_plan *chosen) {
    lw_in_place_plan *plan = &chosen->in_place;
    const lw_view *weights = &layer->weights.view;
    plan->kernel = offer->kernel;
    const bool in_place = weights->dtype == LW_INT8 && weights->kind == LW_STRIDED &&
                          weights->strides[layer->weights.column_axis] == 1;
    plan->common = (lw_layer_plan){.layer = layer,
                                   .name = plan->kernel->name,
                                   .format = {LW_COLUMN_PAD, 1, (uint32_t)layer->n},
                                   .in_place = in_place,
                                   .tasks = 1};
    const size_t width = (size_t)layer->axis[LW_X].out;
    for (size_t most = SUM_COUNT; most >= LW_COLUMN_PAD; most /= 2) {
        plan->columns =
            lw_align(lw_min_size((size_t)layer->n, most * MOST_COLUMNS / SUM_COUNT), LW_COLUMN_PAD);
        plan->pixels = lw_min_size(width, most / plan->columns);
        plan->lines = lw_min_size((size_t)layer->axis[LW_Y].out, most / plan->columns / plan->pixels);
        size_t *used = &plan->common.task_bytes;
        *used = lw_columns_bytes(plan->columns);
        plan->at.panels = lw_reserve(used, LW_COLUMN_PAD * (size_t)layer->k);
        plan->at.sums = lw_reserve(used, 4 * plan->columns * plan->pixels * plan->lines);
        if (lw_within_budget(layer->call, 1, *used + LW_MOVED_PLAN_BYTES))
            return true;
    }
    return false;
}
