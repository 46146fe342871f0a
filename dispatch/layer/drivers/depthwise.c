/* The depthwise driver: for each tile of the image and each block of channels, stage and then multiply. */
#include "abi/base/checked.h"
#include "dispatch/call/tasks.h"
#include "dispatch/layer/drivers/drivers.h"
#include "dispatch/layer/epilogue.h"

enum { WINDOW = 16 };

/* An item is a tile, in a stretch of columns. */
typedef struct job {
    const lw_depthwise_plan *plan;
    int64_t tiles_down, tiles_across; /* In a phase. */
} job;

typedef struct tile {
    const lw_depthwise_plan *plan;
    uint8_t *scratch;
    lw_area outputs;
    lw_area inputs; /* The part of what they read that lies inside the image; z is that of the first tap. */
    lw_staging_job staging;
} tile;

static void list_taps(const lw_depthwise_plan *plan, lw_tap *tap) {
    const lw_layer *layer = plan->common.layer;
    const size_t lane = plan->kernel->lane_taps, channels = (size_t)layer->group_channels;
    const size_t height = (size_t)layer->axis[LW_Y].kernel, width = (size_t)layer->axis[LW_X].kernel;
    for (size_t z = 0; z < (size_t)layer->axis[LW_Z].kernel; z++) {
        for (size_t plane = 0; plane < plan->planes; plane++) {
            for (size_t y = 0; y < height; y += plan->by_rows ? lane : 1) {
                const size_t count = lw_min_size(lane, plan->by_rows ? height - y : channels - plane * lane);
                const size_t row = (z * plan->planes + plane) * plan->plane_bytes +
                                   y / plan->row_step * plan->staged_width * LW_POSITION_BYTES;
                for (size_t x = 0; x < width; x++)
                    *tap++ = (lw_tap){(uint32_t)(row + x * LW_POSITION_BYTES),
                                      (uint16_t)(((z * height + y) * width + x) * channels + plane * lane),
                                      (uint16_t)count};
            }
        }
    }
}

/* Finds the inputs of the tile's outputs, and how much of them is padding. */
static void frame_inputs(tile *now) {
    const lw_depthwise_plan *plan = now->plan;
    const lw_layer *layer = plan->common.layer;
    const lw_axis *z = &layer->axis[LW_Z], *y = &layer->axis[LW_Y], *x = &layer->axis[LW_X];
    const lw_area *outputs = &now->outputs;
    const size_t height = (outputs->lines - 1) * (size_t)plan->y.stride + (size_t)y->kernel;
    const size_t last_tap = (plan->row_taps - 1) * (plan->by_rows ? plan->kernel->lane_taps : 1);
    const int64_t first_y = outputs->y * y->stride - y->pad, first_x = outputs->x * x->stride - x->pad;
    size_t top, bottom, left, right;
    lw_clip(first_y, plan->y.input_step, height, y->in, &top, &bottom);
    lw_clip(first_x, plan->x.input_step, plan->staged_width, x->in, &left, &right);
    now->inputs = (lw_area){.batch = outputs->batch,
                            .z = outputs->z * z->stride - z->pad,
                            .y = first_y + (int64_t)top * plan->y.input_step,
                            .x = first_x + (int64_t)left * plan->x.input_step,
                            .y_step = plan->y.input_step,
                            .x_step = plan->x.input_step,
                            .lines = left < right ? bottom - top : 0,
                            .pixels = right - left};
    now->staging = (lw_staging_job){.first_row = -(ptrdiff_t)top,
                                    .rows = (height - (size_t)y->kernel + last_tap) / plan->row_step + 1,
                                    .row_step = plan->row_step,
                                    .before = left,
                                    .pixels = right - left,
                                    .after = plan->staged_width - right,
                                    .fill = (uint8_t)layer->input.view.quant.zero_point,
                                    .flip = lw_input_flip(layer, plan->kernel->signed_input),
                                    .planes = plan->planes,
                                    .plane_bytes = plan->plane_bytes};
}

/* Names the input channels of a block of output channels, and returns whether they can be read in place. */
static bool aim_at_block(tile *now, size_t column, size_t count) {
    const lw_layer *layer = now->plan->common.layer;
    lw_area *inputs = &now->inputs;
    if (now->plan->by_rows) {
        inputs->channel = column;
        inputs->channels = count;
        return layer->input.direct && count == LW_BLOCK_CHANNELS;
    }
    const size_t channels = (size_t)layer->group_channels, columns = (size_t)layer->group_columns;
    const size_t all = channels * (size_t)layer->groups;
    const bool in_place = layer->input.direct && all >= WINDOW;
    const size_t end = ((column + count - 1) / columns + 1) * channels;
    size_t first = column / columns * channels, within = column % columns;
    /* No window may pass the end of the pixel. */
    inputs->channel = in_place ? lw_min_size(first, all - WINDOW) : first;
    inputs->channels = end - inputs->channel;
    const size_t last_window = in_place ? all - WINDOW - inputs->channel : now->plan->copy_stride - WINDOW;
    first -= inputs->channel;
    for (size_t lane = 0; lane < LW_BLOCK_CHANNELS; lane++) {
        if (lane % 4 == 0)
            now->staging.windows[lane / 4] = (uint8_t)lw_min_size(first, last_window);
        now->staging.firsts[lane] = (uint8_t)(first - now->staging.windows[lane / 4]);
        if (lane + 1 < count && ++within == columns) {
            within = 0;
            first += channels;
        }
    }
    return in_place;
}

static void stage_block(tile *now, size_t column, size_t count) {
    const lw_depthwise_plan *plan = now->plan;
    const lw_layer *layer = plan->common.layer;
    const lw_axis *z = &layer->axis[LW_Z];
    lw_staging_job *staging = &now->staging;
    const bool in_place = aim_at_block(now, column, count);
    lw_area inputs = now->inputs;
    for (size_t depth = 0; depth < (size_t)z->kernel; depth++, inputs.z += z->dilation) {
        staging->staged = now->scratch + plan->at.staged + depth * plan->planes * plan->plane_bytes;
        staging->source_rows = inputs.z >= 0 && inputs.z < z->in ? inputs.lines : 0;
        if (staging->source_rows && in_place) {
            staging->source = lw_area_start(&layer->input, &inputs);
            staging->row_stride = lw_step_stride(&layer->input, LW_Y, inputs.y_step, inputs.lines);
            staging->pixel_stride = lw_step_stride(&layer->input, LW_X, inputs.x_step, inputs.pixels);
        } else if (staging->source_rows) {
            uint8_t *copy = now->scratch + plan->at.copy;
            lw_read_area(layer, &inputs, copy, inputs.pixels * plan->copy_stride, plan->copy_stride);
            staging->source = copy;
            staging->row_stride = (ptrdiff_t)(inputs.pixels * plan->copy_stride);
            staging->pixel_stride = (ptrdiff_t)plan->copy_stride;
        }
        (plan->by_rows ? plan->kernel->pack_rows : plan->kernel->pack_groups)(staging);
    }
}

/* Where the kernel puts the results of the tile's outputs, whose channels start with a block. */
static void aim_block(const tile *now, const lw_channel_params *columns, lw_depthwise_job *block,
                      lw_results *results) {
    const lw_layer *layer = now->plan->common.layer;
    const lw_operand *output = &layer->output;
    const lw_area *outputs = &now->outputs;
    uint8_t *sums = now->scratch + now->plan->at.sums;
    const size_t pixel_bytes =
                     layer->fits_sink ? lw_waiting_stride(layer, outputs->channels) : LW_POSITION_BYTES,
                 line_bytes = outputs->pixels * pixel_bytes;
    *results = (lw_results){.sums = (int32_t *)sums,
                            .row_step = pixel_bytes / 4,
                            .line_step = line_bytes / 4,
                            .out = sums,
                            .row_stride = (ptrdiff_t)pixel_bytes,
                            .line_stride = (ptrdiff_t)line_bytes};
    block->line_stride = results->line_stride;
    block->sink = layer->fits_sink ? lw_final_sink(columns, sums, results->row_stride)
                                   : lw_raw_sink(columns, results->sums, results->row_step);
    if (layer->fits_sink && !lw_result_waits(layer)) {
        block->sink.data = lw_area_start(output, outputs);
        block->sink.stride = lw_step_stride(output, LW_X, outputs->x_step, outputs->pixels);
        block->line_stride = lw_step_stride(output, LW_Y, outputs->y_step, outputs->lines);
    }
}

static void run_channels(tile *now, const lw_channel_params *columns, lw_depthwise_job *block) {
    const lw_layer *layer = now->plan->common.layer;
    const lw_area *outputs = &now->outputs;
    const size_t first = outputs->channel - columns->first;
    lw_results results;
    aim_block(now, columns, block, &results);
    const lw_sink sink = block->sink;
    for (size_t done = 0; done < outputs->channels; done += LW_BLOCK_CHANNELS) {
        const size_t column = first + done;
        block->channels = lw_min_size(LW_BLOCK_CHANNELS, outputs->channels - done);
        block->panel = columns->panels + column * (size_t)layer->k;
        block->weight_zeros = layer->has_weight_zeros ? columns->weight_zeros + column : NULL;
        block->sink.offsets = sink.offsets + column;
        if (layer->fits_sink) {
            block->sink.data = sink.data + done;
            block->sink.scales = sink.scales + column;
        }
        stage_block(now, columns->first + column, block->channels);
        now->plan->kernel->multiply(block);
    }
    if (!layer->fits_sink)
        lw_write_area(columns, first, NULL, outputs, &results);
    else if (lw_result_waits(layer))
        lw_area_waits(layer, outputs, &results);
    else
        lw_area_stored(layer, outputs);
}

static void run_tile(tile *now, const lw_channel_params *columns) {
    const lw_depthwise_plan *plan = now->plan;
    const lw_layer *layer = plan->common.layer;
    lw_depthwise_job block = {.staged = now->scratch + plan->at.staged,
                              .line_step = (size_t)plan->y.stride / plan->row_step * plan->staged_width *
                                           LW_POSITION_BYTES,
                              .pixel_step = (size_t)plan->x.stride * LW_POSITION_BYTES,
                              .lines = now->outputs.lines,
                              .pixels = now->outputs.pixels,
                              .taps = (const lw_tap *)(now->scratch + plan->at.taps),
                              .tap_count = plan->tap_count,
                              .k_step = plan->by_rows ? (size_t)layer->axis[LW_X].kernel : 1,
                              .work = now->scratch + plan->at.work};
    /* Scratch holds one block of sums for each pixel, or as many waiting bytes as fit in their place. */
    const size_t step = !layer->fits_sink        ? LW_BLOCK_CHANNELS
                        : lw_result_waits(layer) ? LW_POSITION_BYTES / lw_waiting_stride(layer, 1)
                                                 : columns->count;
    for (size_t column = 0; column < columns->count; column += step) {
        now->outputs.channel = columns->first + column;
        now->outputs.channels = lw_min_size(step, columns->count - column);
        run_channels(now, columns, &block);
    }
}

static void run_item(const void *argument, size_t task, size_t item) {
    const job *work = argument;
    const lw_depthwise_plan *plan = work->plan;
    const lw_layer *layer = plan->common.layer;
    tile now; /* Not initialized: zeroing it takes as long as a small tile. */
    now.plan = plan;
    now.scratch = plan->common.scratch + task * plan->common.task_bytes;
    int64_t rest = (int64_t)item;
    const int64_t across = lw_take_digit(&rest, work->tiles_across) * (int64_t)plan->pixels;
    const int64_t x = lw_take_digit(&rest, plan->x.phases) + across * plan->x.period;
    const int64_t y_phase = lw_take_digit(&rest, plan->y.phases);
    const int64_t y =
        y_phase + lw_take_digit(&rest, work->tiles_down) * (int64_t)plan->lines * plan->y.period;
    const int64_t z = lw_take_digit(&rest, layer->axis[LW_Z].out),
                  batch = lw_take_digit(&rest, layer->batches);
    const size_t first = (size_t)rest * plan->columns;
    size_t unused, lines, pixels;
    lw_clip(y, plan->y.period, plan->lines, layer->axis[LW_Y].out, &unused, &lines);
    lw_clip(x, plan->x.period, plan->pixels, layer->axis[LW_X].out, &unused, &pixels);
    if (lines == 0 || pixels == 0)
        return;
    now.outputs = (lw_area){batch, z, y, x, plan->y.period, plan->x.period, lines, pixels, 0, 0};
    frame_inputs(&now);
    lw_channel_params *columns = (lw_channel_params *)(now.scratch + plan->at.columns);
    lw_load_columns(columns, 0, first, lw_min_size(plan->columns, (size_t)layer->n - first));
    run_tile(&now, columns);
}

void lw_run_depthwise(const lw_layer_plan *common) {
    const lw_depthwise_plan *plan = (const lw_depthwise_plan *)common;
    const lw_layer *layer = plan->common.layer;
    for (size_t task = 0; task < plan->common.tasks; task++) {
        uint8_t *scratch = plan->common.scratch + task * plan->common.task_bytes;
        lw_init_columns((lw_channel_params *)(scratch + plan->at.columns), layer, &plan->common.format,
                        plan->kernel->signed_input, plan->columns, scratch + plan->at.panels);
        list_taps(plan, (lw_tap *)(scratch + plan->at.taps));
    }
    const job work = {plan, lw_ceil_div(plan->y.longest, (int64_t)plan->lines),
                      lw_ceil_div(plan->x.longest, (int64_t)plan->pixels)};
    const int64_t planes =
        layer->batches * layer->axis[LW_Z].out * lw_ceil_div(layer->n, (int64_t)plan->columns);
    const int64_t tiles = work.tiles_down * plan->y.phases * work.tiles_across * plan->x.phases;
    lw_run_items(layer->call, plan->common.tasks, (size_t)(planes * tiles), run_item, &work);
}
