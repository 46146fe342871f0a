/* Decides when Winograd convolution pays, sizes its blocks, and writes its filters into packed weights. */
#include "abi/checked.h"
#include "dispatch/layer/columns.h"
#include "dispatch/layer/shortcuts.h"
#include "dispatch/scratch.h"
#include "dispatch/tasks.h"

static const lw_winograd_kernel *const winograd_kernels[] = {LW_WINOGRAD_KERNELS(LW_ROW) NULL};

enum {
    INPUTS_BYTES = 192 << 10,
    LEAST_TILES = 16, /* Fewer would not pay for fetching the filters. */
    MOST_TILES = 64,
    MOST_CHANNELS = 1024,
    FILTER_CHANNELS = 32, /* Transformed at a time. */
    /* The cost model, in cycles, from measurements on Zen 3. */
    MACS_PER_CYCLE = 28,
    COLD_BYTES_PER_CYCLE = 5,
    CYCLES_PER_NS = 3
};

static int64_t positions(const lw_winograd_kernel *kernel) {
    return (int64_t)(kernel->m + 2) * (kernel->m + 2);
}

static bool is_three_by_three(const lw_layer *layer) {
    const lw_axis *z = &layer->axis[LW_Z], *y = &layer->axis[LW_Y], *x = &layer->axis[LW_X];
    return y->kernel == 3 && x->kernel == 3 && z->kernel == 1 && y->stride == 1 && x->stride == 1 &&
           layer->group_channels >= 8 && layer->group_channels <= MOST_CHANNELS;
}

static int64_t panel_count(const lw_layer *layer) {
    return layer->groups * lw_ceil_div(layer->group_columns, LW_WINOGRAD_COLUMNS);
}

static int64_t filters_bytes(const lw_layer *layer, const lw_winograd_kernel *kernel) {
    return panel_count(layer) * positions(kernel) *
           (int64_t)lw_winograd_filter_bytes((size_t)layer->group_channels);
}

/* The filters are larger than the weights, and in a whole network they come from memory. */
static int64_t modelled_cycles(const lw_winograd_plan *plan) {
    const lw_layer *layer = plan->common.layer;
    const int64_t panels = panel_count(layer), channels = layer->group_channels;
    const int64_t per_position = panels * (channels * LW_WINOGRAD_COLUMNS / MACS_PER_CYCLE + 8) +
                                 layer->groups * (lw_ceil_div(channels, 16) * 4 + 4);
    return lw_max(lw_product(plan->tiles, positions(plan->kernel) * per_position),
                  filters_bytes(layer, plan->kernel) / COLD_BYTES_PER_CYCLE);
}

static int64_t direct_cycles(const lw_layer *layer) {
    return lw_product(layer->rows, panel_count(layer) * layer->k * LW_WINOGRAD_COLUMNS / MACS_PER_CYCLE);
}

static void size_blocks(lw_winograd_plan *plan) {
    const lw_layer *layer = plan->common.layer;
    const size_t m = plan->kernel->m, channels = (size_t)layer->group_channels,
                 count = (size_t)positions(plan->kernel);
    const int64_t tasks = (int64_t)plan->common.tasks;
    const int64_t fitting = INPUTS_BYTES / (int64_t)(count * lw_winograd_row_bytes(channels));
    int64_t blocks = lw_max(plan->tiles / lw_min(MOST_TILES, lw_max(fitting, LEAST_TILES)), 1);
    plan->column_parts = 1;
    if (tasks > 1 && blocks * layer->groups < 2 * tasks && layer->group_columns >= 64 * tasks)
        plan->column_parts = (size_t)(4 * tasks);
    else
        blocks = lw_round_up(blocks, tasks);
    const size_t tiles = plan->block_tiles =
        (size_t)lw_round_up(lw_ceil_div(plan->tiles, blocks), LW_WINOGRAD_TILE_ROWS);
    /* An odd number of cache lines, so that the positions of a tile fall in different sets. */
    plan->position_bytes = lw_align(tiles * lw_winograd_row_bytes(channels), 64) | 64;

    const size_t patch_pixels = (m + 2) * (lw_min_size(tiles, (size_t)plan->tiles_across) * m + 2);
    size_t used = LW_SCRATCH_ALIGN; /* The task's own state. */
    plan->at.columns = lw_reserve(&used, lw_columns_bytes(LW_WINOGRAD_SUM_COLUMNS));
    plan->at.patch = lw_reserve(&used, patch_pixels * lw_align(channels, 16));
    plan->at.inputs = lw_reserve(&used, count * plan->position_bytes);
    plan->at.products = lw_reserve(&used, count * tiles * LW_WINOGRAD_COLUMNS * 4);
    plan->at.sums = lw_reserve(&used, tiles * m * m * LW_WINOGRAD_SUM_COLUMNS * 4);
    plan->at.row_sums = lw_reserve(&used, tiles * m * m * 4);
    plan->at.pixel_sums = lw_reserve(&used, patch_pixels * 4);
    plan->common.task_bytes = used;
}

/* The modelled cycles of a kernel, or 0 if it is no gain. */
static int64_t try_kernel(const lw_layer *layer, const lw_layer_plan *direct,
                          const lw_winograd_kernel *kernel, lw_winograd_plan *plan) {
    if (!lw_is_best_tier(layer->call->tiers, kernel->tier))
        return 0;
    plan->common = (lw_layer_plan){
        .layer = layer, .name = kernel->name, .format = direct->format, .run = lw_run_winograd};
    plan->kernel = kernel;
    plan->y = lw_make_lattice(&layer->axis[LW_Y]);
    plan->x = lw_make_lattice(&layer->axis[LW_X]);
    plan->tiles_down = lw_ceil_div(plan->y.longest, kernel->m);
    plan->tiles_across = lw_ceil_div(plan->x.longest, kernel->m);
    plan->tiles = layer->batches * layer->axis[LW_Z].out * plan->y.phases * plan->tiles_down *
                  plan->x.phases * plan->tiles_across;
    const int64_t cycles = modelled_cycles(plan);
    if (cycles >= direct_cycles(layer) / 5 * 4)
        return 0;
    plan->common.tasks = lw_task_count(layer->call, cycles / CYCLES_PER_NS);
    size_blocks(plan);
    return lw_within_budget(layer->call, plan->common.tasks, plan->common.task_bytes) ? cycles : 0;
}

static size_t scratch(const lw_layer_plan *direct) {
    const lw_layer *layer = direct->layer;
    size_t most = 0;
    lw_winograd_plan plan;
    for (size_t row = 0; winograd_kernels[row] && is_three_by_three(layer); row++)
        if (try_kernel(layer, direct, winograd_kernels[row], &plan) &&
            plan.common.tasks * plan.common.task_bytes > most)
            most = plan.common.tasks * plan.common.task_bytes;
    return most;
}

static bool make_plan(const lw_layer_plan *direct, lw_shortcut_plan *any) {
    const lw_layer *layer = direct->layer;
    lw_winograd_plan *plan = &any->winograd;
    if (!is_three_by_three(layer))
        return false;
    for (size_t row = 0; winograd_kernels[row]; row++) {
        const lw_winograd_kernel *kernel = winograd_kernels[row];
        plan->filters =
            lw_find_appendix(&layer->stored, layer->packed, kernel->tag, filters_bytes(layer, kernel));
        if (plan->filters && try_kernel(layer, direct, kernel, plan))
            return true;
    }
    return false;
}

/* The row of the fastest kernel for the layer's shapes, or the table's end. */
static const lw_winograd_kernel *const *best_row(const lw_layer *layer, const lw_layer_plan *direct) {
    const lw_winograd_kernel *const *best = &winograd_kernels[LW_COUNT_OF(winograd_kernels) - 1];
    int64_t least = LW_TOO_BIG;
    lw_winograd_plan plan;
    for (const lw_winograd_kernel *const *row = winograd_kernels; *row && is_three_by_three(layer); row++) {
        const int64_t cycles = try_kernel(layer, direct, *row, &plan);
        if (cycles && cycles < least) {
            least = cycles;
            best = row;
        }
    }
    return best;
}

static int64_t appendix_bytes(const lw_layer_plan *direct) {
    const lw_layer *layer = direct->layer;
    const lw_winograd_kernel *kernel = *best_row(layer, direct);
    return kernel ? (int64_t)sizeof(lw_appendix_header) + filters_bytes(layer, kernel) : 0;
}

static const lw_panel_format tap_format = {LW_WINOGRAD_COLUMNS, 4, 0};

/* Packs a panel's taps one by one, because its channels do not fill whole quads. */
static void transform_in_pieces(const lw_layer *layer, const lw_winograd_kernel *kernel, size_t column,
                                size_t count, uint8_t *filters, int32_t *magnitudes) {
    const size_t channels = (size_t)layer->group_channels;
    uint8_t taps[9][FILTER_CHANNELS * LW_WINOGRAD_COLUMNS], unused_sums[LW_WINOGRAD_COLUMNS * 4];
    for (size_t first = 0; first < channels; first += FILTER_CHANNELS) {
        const size_t some = lw_min_size(FILTER_CHANNELS, channels - first);
        for (size_t tap = 0; tap < 9; tap++) {
            const lw_weights_part part = {0, column, count, tap * channels + first, some};
            lw_make_panels(layer, &tap_format, &part, taps[tap], unused_sums);
        }
        kernel->transform_filters(taps[0], sizeof taps[0], first, some, channels, filters, magnitudes);
    }
}

/* Returns whether the kernel is exact for these weights. */
static bool write_filters(const lw_layer *layer, const lw_winograd_kernel *kernel,
                          const lw_packed_layout *layout, const uint8_t *packed, uint8_t *filters) {
    const size_t columns = (size_t)layer->group_columns, channels = (size_t)layer->group_channels;
    const size_t panel_bytes = (size_t)(filters_bytes(layer, kernel) / panel_count(layer));
    const bool panels_hold_taps = layout->header.panel_columns == tap_format.panel_columns &&
                                  layout->header.k_group == tap_format.k_group &&
                                  layout->header.section_columns == columns && channels % 4 == 0;
    for (size_t start = 0; start < (size_t)layer->n; start += columns)
        for (size_t column = 0; column < columns; column += LW_WINOGRAD_COLUMNS, filters += panel_bytes) {
            int32_t magnitudes[LW_WINOGRAD_COLUMNS] = {0};
            if (panels_hold_taps)
                kernel->transform_filters(
                    packed + layout->panels_offset +
                        lw_panel_index(layout, 0, start + column) * (size_t)layout->panel_bytes,
                    channels * LW_WINOGRAD_COLUMNS, 0, channels, channels, filters, magnitudes);
            else
                transform_in_pieces(layer, kernel, start + column,
                                    lw_min_size(LW_WINOGRAD_COLUMNS, columns - column), filters, magnitudes);
            if (lw_range_of(layer->call->tiers, (const uint8_t *)magnitudes, LW_WINOGRAD_COLUMNS).most >=
                kernel->weight_limit)
                return false;
        }
    return true;
}

/* Weights too large for the best kernel get the next one, whose filters are smaller. */
static void write_appendix(const lw_layer_plan *direct, const lw_packed_layout *layout, uint8_t *packed) {
    const lw_layer *layer = direct->layer;
    uint8_t *appendix = packed + layout->appendix_offset;
    const lw_winograd_kernel *const *row = best_row(layer, direct);
    if (!*row)
        return;
    lw_appendix_header header = {0};
    uint8_t *filters = appendix + sizeof header;
    const size_t room = (size_t)appendix_bytes(direct) - sizeof header;
    for (const lw_winograd_kernel *first = *row; *row && (*row)->tier == first->tier && !header.tag; row++)
        if (write_filters(layer, *row, layout, packed, filters))
            header = (lw_appendix_header){.tag = (*row)->tag, .bytes = (uint64_t)filters_bytes(layer, *row)};
    memcpy(appendix, &header, sizeof header);
    memset(filters + header.bytes, 0, room - (size_t)header.bytes);
}

const lw_shortcut lw_winograd_shortcut = {scratch, make_plan, appendix_bytes, write_appendix};
