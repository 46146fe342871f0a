/* The cost of Winograd convolution, and the sizes of its blocks. */
#include "abi/base/checked.h"
#include "dispatch/call/scratch.h"
#include "dispatch/call/tasks.h"
#include "dispatch/layer/channel_params.h"
#include "dispatch/layer/drivers/drivers.h"

static const lw_winograd_kernel *const winograd_kernels[] = {LW_WINOGRAD_KERNELS(LW_ROW) NULL};

enum {
    BLOCK_TILES = 48,       /* Enough to pay for transforming the filters... */
    INPUTS_BYTES = 1 << 20, /* ...if their transformed inputs take no more than this. */
    LEAST_ROWS = 16,
    MOST_CHANNELS = 1024,
    MOST_HALVINGS = 2,
    CYCLES_PER_NS = 3
};

static int64_t positions(const lw_winograd_kernel *kernel) {
    return (int64_t)(kernel->m + 2) * (kernel->m + 2);
}

bool lw_winograd_applies(const lw_layer *layer) {
    const lw_axis *z = &layer->axis[LW_Z], *y = &layer->axis[LW_Y], *x = &layer->axis[LW_X];
    return y->kernel == 3 && x->kernel == 3 && z->kernel == 1 && y->stride == 1 && x->stride == 1 &&
           layer->group_channels >= 8 && layer->group_channels <= MOST_CHANNELS &&
           layer->rows >= LEAST_ROWS && layer->n;
}

static int64_t panel_count(const lw_layer *layer) {
    return layer->groups * lw_ceil_div(layer->group_columns, 16);
}

static void count_tiles(const lw_layer *layer, const lw_winograd_kernel *kernel, lw_winograd_plan *plan) {
    const int64_t slices = lw_ceil_div(layer->group_channels, kernel->slice_channels);
    plan->kernel = kernel;
    plan->tiles_down = lw_ceil_div(plan->y.longest, kernel->m);
    plan->tiles_across = lw_ceil_div(plan->x.longest, kernel->m);
    plan->tiles = lw_product(layer->batches * layer->axis[LW_Z].out * plan->y.phases * plan->tiles_down,
                             plan->x.phases * plan->tiles_across);
    plan->slice_channels =
        lw_align((size_t)lw_ceil_div(layer->group_channels, slices), kernel->channel_align);
    plan->slices = (size_t)lw_ceil_div(layer->group_channels, (int64_t)plan->slice_channels);
}

static size_t row_bytes(const lw_winograd_plan *plan) {
    return 2 * plan->slice_channels + plan->kernel->row_extra;
}

/* Blocks are equal, and may be a third larger than is wanted. */
static int64_t count_blocks(const lw_winograd_plan *plan, unsigned halvings) {
    const int64_t fitting =
        INPUTS_BYTES / (positions(plan->kernel) * (int64_t)(plan->slices * row_bytes(plan)));
    return lw_ceil_div(plan->tiles, lw_min(BLOCK_TILES, fitting) * 4 / 3 >> halvings);
}

static int64_t modelled_cycles(const lw_layer *layer, const lw_winograd_plan *plan) {
    const lw_winograd_costs *costs = &plan->kernel->costs;
    const int64_t panels = panel_count(layer), channels = layer->group_channels;
    const int64_t per_tile =
        panels * (channels * 16 / costs->macs_per_cycle + (int64_t)plan->slices * costs->outputs) +
        layer->groups * lw_ceil_div(channels, plan->kernel->channel_align) * costs->inputs;
    const int64_t blocks = count_blocks(plan, 0);
    return lw_product(positions(plan->kernel),
                      lw_sum(lw_product(lw_round_up(plan->tiles, plan->kernel->tile_rows), per_tile),
                             lw_product(blocks, panels * channels / 16 * costs->filters)));
}

/* The model is rough, so Winograd must win by an eighth. */
bool lw_offer_winograd(const lw_layer *layer, lw_offer *best) {
    const float rival = best->macs_per_ns, cycles_per_ns = CYCLES_PER_NS * 7.0F / 8;
    const float macs = (float)layer->rows * (float)(layer->n * layer->k);
    lw_winograd_plan plan;
    plan.y = lw_make_lattice(&layer->axis[LW_Y]);
    plan.x = lw_make_lattice(&layer->axis[LW_X]);
    for (const lw_winograd_kernel *const *row = winograd_kernels; *row; row++) {
        const lw_winograd_kernel *kernel = *row;
        /* The multiplies alone rule most kernels out, without the divisions of the whole model. */
        const int macs_per_tile = 9 * kernel->m * kernel->m;
        if (!lw_has_features(layer->call->tiers, kernel->features) ||
            (float)(kernel->costs.macs_per_cycle * macs_per_tile) * cycles_per_ns <=
                best->macs_per_ns * (float)positions(kernel))
            continue;
        count_tiles(layer, kernel, &plan);
        const float rate = macs * cycles_per_ns / (float)modelled_cycles(layer, &plan);
        if (rate > best->macs_per_ns)
            *best = (lw_offer){.kernel = kernel, .macs_per_ns = rate};
    }
    return best->macs_per_ns > rival;
}

/* Threads that share tiles each transform all the filters, and threads that share columns all the inputs. */
static void split_work(lw_winograd_plan *plan, unsigned halvings) {
    const lw_layer *layer = plan->common.layer;
    const int64_t tasks = (int64_t)plan->common.tasks;
    int64_t blocks = count_blocks(plan, halvings);
    plan->part_columns = (size_t)layer->group_columns;
    if (tasks > 1 && blocks * layer->groups < 2 * tasks && layer->group_columns >= 64 * tasks)
        plan->part_columns = (size_t)lw_round_up(lw_ceil_div(layer->group_columns, 4 * tasks),
                                                 16 * (int64_t)plan->kernel->strip_panels);
    else
        blocks = lw_round_up(blocks, tasks);
    plan->block_tiles = (size_t)lw_round_up(lw_ceil_div(plan->tiles, blocks), plan->kernel->tile_rows);
}

static void lay_out(lw_winograd_plan *plan) {
    const lw_layer *layer = plan->common.layer;
    const lw_winograd_kernel *kernel = plan->kernel;
    const size_t m = kernel->m, channels = (size_t)layer->group_channels, count = (size_t)positions(kernel);
    const size_t tiles = plan->block_tiles,
                 columns = plan->columns = lw_min_size(LW_WINOGRAD_SUM_COLUMNS,
                                                       lw_align((size_t)layer->group_columns, LW_COLUMN_PAD));
    /* An odd number of cache lines, so that the positions of a tile fall in different sets. */
    plan->position_bytes = lw_align(tiles * row_bytes(plan), 64) | 64;

    const size_t patch_pixels = (m + 2) * (lw_min_size(tiles, (size_t)plan->tiles_across) * m + 2);
    size_t used = LW_SCRATCH_ALIGN; /* The task's own state. */
    plan->at.columns = lw_reserve(&used, lw_columns_bytes(columns));
    plan->at.places = lw_reserve(&used, tiles * sizeof(lw_winograd_place));
    plan->at.patch = lw_reserve(&used, patch_pixels * lw_align(channels, kernel->channel_align));
    plan->at.inputs = lw_reserve(&used, plan->slices * count * plan->position_bytes);
    plan->at.filters = lw_reserve(&used, kernel->filter_bytes);
    plan->at.products = lw_reserve(&used, count * tiles * kernel->strip_panels * 64);
    plan->at.sums = lw_reserve(&used, tiles * m * m * columns * 4);
    plan->at.row_sums = lw_reserve(&used, tiles * m * m * 4);
    plan->at.pixel_sums = lw_reserve(&used, patch_pixels * 4);
    plan->at.taps = lw_reserve(&used, channels % 4 ? 9 * lw_align(channels, 4) * columns : 0);
    plan->at.panels = lw_reserve(&used, lw_align((size_t)layer->k, 4) * columns);
    plan->common.task_bytes = used;
}

bool lw_plan_winograd(const lw_layer *layer, const lw_offer *offer, lw_driver_plan *chosen) {
    lw_winograd_plan *plan = (lw_winograd_plan *)chosen;
    plan->y = lw_make_lattice(&layer->axis[LW_Y]);
    plan->x = lw_make_lattice(&layer->axis[LW_X]);
    count_tiles(layer, offer->kernel, plan);
    const int64_t cycles = modelled_cycles(layer, plan);
    plan->common = (lw_layer_plan){.layer = layer,
                                   .name = plan->kernel->name,
                                   .format = {16, 4, (uint32_t)layer->group_columns},
                                   .tasks = lw_task_count(layer->call, cycles / CYCLES_PER_NS)};
    for (unsigned halvings = 0; halvings <= MOST_HALVINGS; halvings++) {
        split_work(plan, halvings);
        lay_out(plan);
        if (lw_within_budget(layer->call, plan->common.tasks, plan->common.task_bytes))
            return true;
    }
    return false;
}
