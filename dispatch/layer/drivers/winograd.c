/* The Winograd driver: transforms a block of tiles once, and runs it past every panel of weights. */
#include "abi/base/checked.h"
#include "dispatch/call/scratch.h"
#include "dispatch/layer/blocking.h"
#include "dispatch/layer/drivers/drivers.h"
#include "dispatch/layer/epilogue.h"

/* The outputs of the block's tiles from `done` on, as far as they lie side by side. Returns how many do. */
static size_t next_strip(const lw_winograd_plan *plan, const lw_loaded_rows *tiles, size_t done,
                         lw_area *outputs) {
    const lw_layer *layer = plan->common.layer;
    const size_t m = plan->kernel->m;
    int64_t rest = tiles->first + (int64_t)done;
    const int64_t across = lw_take_digit(&rest, plan->tiles_across);
    const int64_t x = lw_take_digit(&rest, plan->x.phases) + across * (int64_t)m * plan->x.period;
    const int64_t y_phase = lw_take_digit(&rest, plan->y.phases);
    const int64_t y = y_phase + lw_take_digit(&rest, plan->tiles_down) * (int64_t)m * plan->y.period;
    const int64_t z = lw_take_digit(&rest, layer->axis[LW_Z].out);
    const size_t count = (size_t)lw_min((int64_t)(tiles->count - done), plan->tiles_across - across);
    size_t unused;
    *outputs = (lw_area){rest, z, y, x, plan->y.period, plan->x.period, 0, 0, 0, 0};
    lw_clip(y, plan->y.period, m, layer->axis[LW_Y].out, &unused, &outputs->lines);
    lw_clip(x, plan->x.period, count * m, layer->axis[LW_X].out, &unused, &outputs->pixels);
    return count;
}

/* The sum of each output's window, which the weights' zero points multiply. */
static void sum_windows(const lw_winograd_plan *plan, const lw_byte_rows *patch, size_t width,
                        int32_t *pixel_sums, int32_t *sums, size_t line_step) {
    lw_sum_rows(plan->common.layer, patch, true, pixel_sums);
    for (size_t line = 0; line < plan->kernel->m; line++) {
        int32_t *top = pixel_sums + line * width;
        for (size_t x = 0; x < width; x++)
            top[x] += top[x + width] + top[x + 2 * width];
        for (size_t x = 0; x + 2 < width; x++)
            sums[line * line_step + x] = top[x] + top[x + 1] + top[x + 2];
    }
}

static lw_winograd_inputs slice_inputs(const lw_winograd_plan *plan, const lw_loaded_rows *tiles,
                                       size_t slice, uint8_t *scratch) {
    const size_t side = plan->kernel->m + 2U, channels = (size_t)plan->common.layer->group_channels;
    return (lw_winograd_inputs){scratch + plan->at.inputs + slice * side * side * plan->position_bytes,
                                plan->position_bytes, tiles->count,
                                lw_min_size(plan->slice_channels, channels - slice * plan->slice_channels)};
}

static bool kernel_stores(const lw_winograd_plan *plan) {
    const lw_layer *layer = plan->common.layer;
    return plan->kernel->stores && layer->fits_sink && !lw_result_waits(layer) && !layer->has_weight_zeros;
}

static void place_tiles(const lw_winograd_plan *plan, const lw_area *outputs, size_t count,
                        lw_winograd_place *places) {
    const lw_operand *output = &plan->common.layer->output;
    const size_t m = plan->kernel->m;
    const size_t pixels = outputs->lines ? outputs->pixels : 0;
    const ptrdiff_t start = pixels ? lw_area_start(output, outputs) - output->view.data : 0;
    const ptrdiff_t step = lw_step_stride(output, LW_X, outputs->x_step, pixels);
    for (size_t i = 0; i < count; i++)
        places[i] = i * m < pixels
                        ? (lw_winograd_place){start + (ptrdiff_t)(i * m) * step, (uint8_t)outputs->lines,
                                              (uint8_t)lw_min_size(pixels - i * m, m)}
                        : (lw_winograd_place){0};
}

static void load_tiles(const void *job, uint8_t *scratch) {
    const lw_winograd_plan *plan = job;
    const lw_loaded_rows *tiles = (const lw_loaded_rows *)scratch;
    const lw_layer *layer = plan->common.layer;
    const size_t m = plan->kernel->m, channels = (size_t)layer->group_channels,
                 pixel_bytes = lw_align(channels, plan->kernel->channel_align);
    uint8_t *pixels = scratch + plan->at.patch;
    for (size_t done = 0, count; done < tiles->count; done += count) {
        lw_area area;
        count = next_strip(plan, tiles, done, &area);
        if (kernel_stores(plan))
            place_tiles(plan, &area, count, (lw_winograd_place *)(scratch + plan->at.places) + done);
        area.z = area.z * layer->axis[LW_Z].stride - layer->axis[LW_Z].pad;
        area.y -= layer->axis[LW_Y].pad;
        area.x -= layer->axis[LW_X].pad;
        area.lines = m + 2;
        area.pixels = count * m + 2;
        area.channel = (size_t)tiles->section * channels;
        area.channels = channels;
        lw_winograd_patch patch = {pixels, area.pixels * pixel_bytes, pixel_bytes,
                                   lw_input_flip(layer, true)};
        if (pixel_bytes != channels)
            memset(pixels, patch.flip, area.lines * patch.row_stride);
        lw_read_area(layer, &area, pixels, patch.row_stride, pixel_bytes);
        for (size_t slice = 0; slice < plan->slices; slice++) {
            const lw_winograd_inputs inputs = slice_inputs(plan, tiles, slice, scratch);
            patch.data = pixels + slice * plan->slice_channels;
            plan->kernel->transform_inputs(&patch, &inputs, done, count);
        }
        if (layer->has_weight_zeros) {
            const lw_byte_rows rows = {pixels, (ptrdiff_t)pixel_bytes, area.lines * area.pixels, channels, 0};
            sum_windows(plan, &rows, area.pixels, (int32_t *)(scratch + plan->at.pixel_sums),
                        (int32_t *)(scratch + plan->at.row_sums) + done * m, tiles->count * m);
        }
    }
    for (size_t slice = 0; plan->kernel->seal_inputs && slice < plan->slices; slice++) {
        const lw_winograd_inputs inputs = slice_inputs(plan, tiles, slice, scratch);
        plan->kernel->seal_inputs(&inputs);
    }
}

/* Copies panels whose channels do not fill whole quads, so that each tap starts a quad. What a tap's last
 * quad has too much meets inputs of zero. */
static lw_winograd_weights align_taps(const lw_channel_params *columns, uint8_t *aligned) {
    typedef uint32_t quads __attribute__((vector_size(16))); /* Of four columns. x86 is little-endian. */
    const size_t channels = (size_t)columns->layer->group_channels, tap_bytes = lw_align(channels, 4) * 16;
    const lw_winograd_weights weights = {aligned, tap_bytes, 9 * tap_bytes, 0};
    for (size_t column = 0; column < columns->count; column += 16) {
        const uint8_t *panel = columns->panels + column / 16 * columns->panel_stride;
        for (size_t k = 0; k < 9 * channels; k += channels) {
            const unsigned shift = k % 4 * 8;
            for (size_t at = k / 4 * 64, end = at + tap_bytes; at < end;
                 at += sizeof(quads), aligned += sizeof(quads)) {
                quads first, second;
                memcpy(&first, panel + at, sizeof first);
                memcpy(&second, panel + (at + 64 < columns->panel_stride ? at + 64 : at), sizeof second);
                first = first >> shift | second << 8 << (24 - shift);
                memcpy(aligned, &first, sizeof first);
            }
        }
    }
    return weights;
}

static void aim_at_output(const lw_winograd_plan *plan, const lw_channel_params *columns, size_t column,
                          const uint8_t *scratch, lw_winograd_sums *target) {
    const lw_operand *output = &plan->common.layer->output;
    target->places = (const lw_winograd_place *)(scratch + plan->at.places);
    target->sink = lw_final_sink(columns, output->view.data + columns->first,
                                 lw_step_stride(output, LW_X, plan->x.period, (size_t)plan->x.longest));
    lw_skip_columns(&target->sink, column);
    target->line_stride = lw_step_stride(output, LW_Y, plan->y.period, (size_t)plan->y.longest);
    target->columns = columns->count - column;
}

static void multiply_columns(const lw_winograd_plan *plan, const lw_loaded_rows *tiles,
                             const lw_channel_params *columns, uint8_t *scratch) {
    const lw_layer *layer = plan->common.layer;
    const lw_winograd_kernel *kernel = plan->kernel;
    const size_t m = kernel->m, row_step = lw_align(columns->count, LW_COLUMN_PAD);
    const lw_winograd_weights all =
        layer->group_channels % 4 ? align_taps(columns, scratch + plan->at.taps)
                                  : (lw_winograd_weights){columns->panels, (size_t)layer->group_channels * 16,
                                                          columns->panel_stride, 0};
    int32_t *sums = (int32_t *)(scratch + plan->at.sums);
    lw_results results = {.sums = sums,
                          .row_step = row_step,
                          .line_step = tiles->count * m * row_step,
                          .lines = m,
                          .rows = tiles->count * m,
                          .columns = columns->count};
    for (size_t slice = 0; slice < plan->slices; slice++) {
        const lw_winograd_inputs inputs = slice_inputs(plan, tiles, slice, scratch);
        for (size_t panel = 0; panel < row_step / 16; panel += kernel->strip_panels) {
            const lw_winograd_weights weights = {
                all.data + panel * all.panel_bytes + slice * plan->slice_channels * 16, all.tap_bytes,
                all.panel_bytes, lw_min_size(kernel->strip_panels, row_step / 16 - panel)};
            lw_winograd_sums target = {.data = sums + 16 * panel,
                                       .row_step = row_step,
                                       .line_step = results.line_step,
                                       .offsets = slice ? NULL : columns->offsets + 16 * panel};
            if (kernel_stores(plan) && slice + 1 == plan->slices)
                aim_at_output(plan, columns, 16 * panel, scratch, &target);
            kernel->multiply(&inputs, &weights, scratch + plan->at.filters,
                             (int32_t *)(scratch + plan->at.products), &target);
        }
    }
    if (layer->has_weight_zeros)
        columns->kernel->subtract_products(&results, (int32_t *)(scratch + plan->at.row_sums),
                                           columns->weight_zeros);
    for (size_t done = 0, count; done < tiles->count && (layer->fused || !kernel_stores(plan));
         done += count) {
        lw_area area;
        count = next_strip(plan, tiles, done, &area);
        area.channel = columns->first;
        area.channels = columns->count;
        results.sums = sums + done * m * row_step;
        if (area.lines == 0 || area.pixels == 0)
            continue;
        if (kernel_stores(plan))
            lw_area_stored(layer, &area);
        else
            lw_write_area(columns, 0, NULL, &area, &results);
    }
}

static void start_task(const void *job, uint8_t *scratch) {
    const lw_winograd_plan *plan = job;
    lw_init_columns((lw_channel_params *)(scratch + plan->at.columns), plan->common.layer,
                    &plan->common.format, true, plan->columns, scratch + plan->at.panels);
}

static void multiply_part(const void *job, uint8_t *scratch, size_t first, size_t end) {
    const lw_winograd_plan *plan = job;
    lw_channel_params *columns = (lw_channel_params *)(scratch + plan->at.columns);
    for (size_t column = first; column < end; column += LW_WINOGRAD_SUM_COLUMNS) {
        lw_load_columns(columns, 0, column, lw_min_size(LW_WINOGRAD_SUM_COLUMNS, end - column));
        multiply_columns(plan, (const lw_loaded_rows *)scratch, columns, scratch);
    }
}

void lw_run_winograd(const lw_layer_plan *common) {
    const lw_winograd_plan *plan = (const lw_winograd_plan *)common;
    const lw_layer *layer = common->layer;
    lw_run_blocks(layer->call,
                  (lw_blocking){plan, 1, plan->tiles, layer->groups, plan->block_tiles,
                                (size_t)layer->group_columns, plan->part_columns, common->scratch,
                                common->tasks, common->task_bytes, start_task, load_tiles, multiply_part});
}
