/* Decides whether the depthwise kernels take a layer, and cuts its image into tiles that stage into L1. */
#include "abi/base/checked.h"
#include "dispatch/call/scratch.h"
#include "dispatch/call/tasks.h"
#include "dispatch/layer/channel_params.h"
#include "dispatch/layer/drivers/drivers.h"

static const lw_depthwise_kernel *const depthwise_kernels[] = {LW_DEPTHWISE_KERNELS(LW_ROW)};

enum {
    STAGED_POSITIONS = 320,
    POSITIONS_PER_TAP = 24, /* Big windows get more room, or the tile would be all border. */
    MOST_STAGED_POSITIONS = 4096,
    MOST_PIXELS = 32,
    MOST_K = 4096,
    MOST_COLUMNS = 1024,
    PANELS_BYTES = 32 << 10,
    MOST_HALVINGS = 10
};

/* Groups that leave most of a GEMM panel empty, or whose rows are too short to gather. The inputs of four
 * neighbouring output channels must also lie within a window of 16 bytes. */
bool lw_depthwise_applies(const lw_layer *layer) {
    if (layer->k == 0 || layer->k > MOST_K || layer->n == 0)
        return false;
    if (layer->group_channels <= 4)
        return true;
    return layer->group_channels <= 8
               ? layer->group_columns > 1 && layer->group_columns < 16
               : layer->group_channels <= 12 && layer->group_columns % 4 == 0 && layer->group_columns < 16;
}

static int64_t span(int64_t outputs, int64_t stride, int64_t taps) {
    return (outputs - 1) * stride + taps;
}

static int64_t staged_rows(const lw_depthwise_plan *plan, int64_t lines) {
    const int64_t lane_rows = plan->by_rows ? plan->kernel->lane_taps : 1;
    return ((lines - 1) * plan->y.stride + ((int64_t)plan->row_taps - 1) * lane_rows) /
               (int64_t)plan->row_step +
           1;
}

/* The size of equal tiles, each at most `most`, that cover `total`. */
static int64_t even_tiles(int64_t total, int64_t most) {
    return total <= most ? lw_max(total, 1) : lw_ceil_div(total, lw_ceil_div(total, most));
}

static void size_tiles(lw_depthwise_plan *plan, int64_t positions) {
    const lw_layer *layer = plan->common.layer;
    const int64_t taps = layer->axis[LW_X].kernel, first_rows = staged_rows(plan, 1);
    const int64_t area = positions / ((int64_t)plan->planes * layer->axis[LW_Z].kernel);
    /* Leave room for a few lines, and make the width a multiple of the kernels' pixel tiles. */
    const int64_t least_rows = staged_rows(plan, lw_min(lw_max(plan->y.longest, 1), 2 * first_rows));
    const int64_t widest = plan->y.longest == 1 ? area : MOST_PIXELS;
    const int64_t most_pixels = lw_max(1, lw_min(widest, (area / least_rows - taps) / plan->x.stride + 1));
    int64_t pixels = even_tiles(
        plan->x.longest, most_pixels >= 4 && most_pixels < plan->x.longest ? most_pixels & ~3 : most_pixels);
    if (pixels < plan->x.longest && most_pixels >= 4)
        pixels = lw_round_up(pixels, 4);
    const int64_t width = span(pixels, plan->x.stride, taps);
    const int64_t most_lines =
        lw_max(area / width - first_rows, 0) * (int64_t)plan->row_step / plan->y.stride + 1;
    /* Threads that share an image get equally many bands of it. */
    const int64_t tasks = layer->batches == 1 ? (int64_t)plan->common.tasks : 1,
                  height = lw_max(plan->y.longest, 1);
    const int64_t lines = lw_ceil_div(height, lw_round_up(lw_ceil_div(height, most_lines), tasks));
    plan->pixels = (size_t)pixels;
    plan->lines = (size_t)lines;
    plan->staged_width = (size_t)width;
    plan->plane_bytes = (size_t)(staged_rows(plan, lines) * width) * LW_POSITION_BYTES;
}

/* Every limit is halved `halvings` times. */
static void size_blocks(lw_depthwise_plan *plan, unsigned halvings) {
    const lw_layer *layer = plan->common.layer;
    const int64_t wanted = lw_max(STAGED_POSITIONS, (int64_t)plan->tap_count * POSITIONS_PER_TAP);
    size_tiles(plan, lw_min(wanted, MOST_STAGED_POSITIONS) >> halvings);
    size_t columns = lw_min_size(MOST_COLUMNS, PANELS_BYTES / (size_t)layer->k) >> halvings;
    /* With few tiles, threads share out the channels too, if those span enough cache lines. */
    if (plan->common.tasks > 1 && layer->n >= 256 * (int64_t)plan->common.tasks &&
        layer->rows / (int64_t)(plan->lines * plan->pixels) < 4 * (int64_t)plan->common.tasks)
        columns = lw_min_size(columns, lw_align((size_t)layer->n / (2 * plan->common.tasks) + 1, 64));
    plan->columns = lw_align(lw_min_size(columns + !columns, (size_t)layer->n), LW_BLOCK_CHANNELS);

    const size_t source_rows = (size_t)span((int64_t)plan->lines, plan->y.stride, layer->axis[LW_Y].kernel);
    size_t used = 0;
    plan->at.columns = lw_reserve(&used, lw_columns_bytes(plan->columns));
    plan->at.taps = lw_reserve(&used, plan->tap_count * sizeof(lw_tap));
    plan->at.work = lw_reserve(&used, plan->tap_count * LW_POSITION_BYTES);
    plan->at.staged = lw_reserve(&used, plan->plane_bytes * plan->planes * (size_t)layer->axis[LW_Z].kernel);
    plan->at.sums = lw_reserve(&used, plan->lines * plan->pixels * LW_POSITION_BYTES);
    plan->at.copy = lw_reserve(&used, source_rows * plan->staged_width * plan->copy_stride);
    plan->at.panels = lw_reserve(&used, plan->columns * (size_t)layer->k);
    plan->common.task_bytes = used;
}

static void count_taps(lw_depthwise_plan *plan) {
    const lw_layer *layer = plan->common.layer;
    const int64_t lane = plan->kernel->lane_taps, height = layer->axis[LW_Y].kernel;
    plan->by_rows = layer->group_channels == 1 && layer->group_columns == 1;
    plan->row_taps = (size_t)(plan->by_rows ? lw_ceil_div(height, lane) : height);
    plan->planes = (size_t)lw_ceil_div(layer->group_channels, lane);
    plan->row_step =
        (size_t)(plan->row_taps == 1 ? plan->y.stride : lw_gcd(plan->y.stride, plan->by_rows ? lane : 1));
    plan->tap_count =
        plan->planes * plan->row_taps * (size_t)(layer->axis[LW_Z].kernel * layer->axis[LW_X].kernel);
    /* A block's inputs, and a window to spare. */
    const int64_t groups = lw_ceil_div(LW_BLOCK_CHANNELS - 1, layer->group_columns) + 1;
    plan->copy_stride =
        plan->by_rows ? LW_BLOCK_CHANNELS : lw_align((size_t)(groups * layer->group_channels), 16);
}

bool lw_offer_depthwise(const lw_layer *layer, lw_offer *best) {
    const lw_depthwise_kernel *quickest = NULL;
    unsigned best_rate = (unsigned)best->macs_per_ns;
    LW_UNROLL
    for (size_t row = 0; row < LW_COUNT_OF(depthwise_kernels); row++) {
        const lw_depthwise_kernel *kernel = depthwise_kernels[row];
        const unsigned rate = lw_depthwise_rate(layer, kernel->macs_per_ns, kernel->lane_taps);
        if (rate > best_rate && lw_has_features(layer->call->tiers, kernel->features)) {
            quickest = kernel;
            best_rate = rate;
        }
    }
    if (quickest)
        *best = (lw_offer){.kernel = quickest, .macs_per_ns = (float)best_rate};
    return quickest;
}

bool lw_plan_depthwise(const lw_layer *layer, const lw_offer *offer, lw_driver_plan *chosen) {
    lw_depthwise_plan *plan = (lw_depthwise_plan *)chosen;
    plan->kernel = offer->kernel;
    plan->y = lw_make_lattice(&layer->axis[LW_Y]);
    plan->x = lw_make_lattice(&layer->axis[LW_X]);
    /* This keeps the offsets of a tile small. */
    if (plan->y.stride > MOST_K || plan->x.stride > MOST_K)
        return false;
    const int64_t macs = lw_product(lw_product(layer->rows, layer->n), layer->k);
    plan->common = (lw_layer_plan){.layer = layer,
                                   .name = plan->kernel->name,
                                   .format = {LW_BLOCK_CHANNELS, 1, (uint32_t)layer->n},
                                   .tasks = lw_tasks_for(layer, macs, plan->kernel->macs_per_ns)};
    count_taps(plan);
    for (unsigned halvings = 0; halvings <= MOST_HALVINGS; halvings++) {
        size_blocks(plan, halvings);
        if (lw_within_budget(layer->call, plan->common.tasks, plan->common.task_bytes))
            return true;
    }
    return false;
}
