/* Decides whether a sliding kernel takes a layer, and cuts the layer into stretches of channels and bands of
 * lines. */
#include "abi/base/checked.h"
#include "dispatch/call/scratch.h"
#include "dispatch/layer/drivers/drivers.h"

static const lw_sliding_kernel *const sliding_kernels[] = {LW_SLIDING_KERNELS(LW_ROW) NULL};

enum {
    L1_WEIGHTS_BYTES = 14 << 10,
    L2_WEIGHTS_BYTES = 96 << 10,
    SUM_COUNT = 3072,
    BLOCK_SUM_COUNT = 7168,
    LEAST_BAND_LINES = 12,
    FLAT_LINES = 7,
    BAND_PIXELS = 1024,
    MOST_KEPT_BYTES = 16 << 10,
    MOST_K = 4096,
    MOST_STRIDE = 4096
};

/* Stretches end on cache lines, and the last one takes what is left over. */
static void cut_channels(const lw_layer *layer, lw_sliding_plan *plan) {
    const size_t n = (size_t)layer->n, block = plan->kernel->block_channels;
    const size_t bytes = plan->kernel->block_by_block ? L2_WEIGHTS_BYTES : L1_WEIGHTS_BYTES;
    size_t most =
        n <= block || bytes < plan->needs.block_bytes ? block : bytes / plan->needs.block_bytes * block;
    /* Threads that share lines would each prepare all the weights, so in a small image they share channels.
     */
    if (plan->kernel->block_by_block && plan->common.tasks > 1 && layer->rows <= 64)
        most = lw_min_size(most, lw_align(n / (2 * plan->common.tasks) + 1, block));
    plan->stretches = 1;
    plan->columns = n;
    if (n > most) {
        const size_t stretches = (n + most - 1) / most;
        plan->columns = lw_align((n + stretches - 1) / stretches, 64);
        plan->stretches = (n - LW_SLIDING_PANEL) / plan->columns + 1;
    }
    plan->capacity = lw_align(plan->columns + LW_SLIDING_PANEL - 1, block);
}

/* Bands are many enough for threads to share, and long enough to pay for preparing the weights. */
static void cut_lines(lw_sliding_plan *plan) {
    const int64_t tasks = (int64_t)plan->common.tasks, height = lw_max(plan->y.longest, 1);
    const int64_t most = plan->needs.most_lines ? (int64_t)plan->needs.most_lines
                                                : lw_max(BAND_PIXELS / lw_max(plan->x.longest, 1), 8);
    int64_t bands = height <= most ? 1 : lw_ceil_div(height, most);
    if (tasks > 1) {
        /* Walking down, a band starts by loading the rows of the one above again. */
        const int64_t paying =
            plan->kernel->block_by_block ? lw_max(height / tasks / LEAST_BAND_LINES, 1) : height;
        const int64_t each = lw_min(plan->stretches == 1 ? 4 : 2, paying);
        bands = lw_round_up(bands, lw_ceil_div(each * tasks, (int64_t)plan->stretches));
    }
    plan->band_lines = (size_t)(bands == 1 ? height : lw_ceil_div(height, bands));
    if (!plan->kernel->block_by_block)
        plan->band_lines = lw_align(plan->band_lines, 2);
    plan->bands = bands == 1 ? 1 : lw_ceil_div(height, (int64_t)plan->band_lines);
}

static size_t prepared_bytes(const lw_sliding_plan *plan) {
    return plan->capacity / plan->kernel->block_channels * plan->needs.block_bytes;
}

static void lay_out(const lw_layer *layer, lw_sliding_plan *plan) {
    const size_t block = plan->kernel->block_channels;
    if (plan->kernel->block_by_block) {
        /* A kernel writes a narrow block as 16 or 32 columns. */
        plan->sum_columns = layer->n > 32 ? block : lw_align((size_t)layer->n, LW_SLIDING_PANEL);
        plan->sum_pixels = BLOCK_SUM_COUNT / plan->sum_columns;
    } else {
        plan->sum_columns = plan->capacity;
        plan->sum_pixels = 2 * lw_align(SUM_COUNT / 2 / plan->capacity + 1, 4);
    }
    size_t used = 0;
    plan->at.columns = lw_reserve(&used, lw_columns_bytes(plan->capacity));
    plan->at.weights = lw_reserve(&used, prepared_bytes(plan));
    plan->at.fill = lw_reserve(&used, plan->capacity);
    plan->at.work = lw_reserve(&used, plan->needs.work_bytes);
    plan->at.sums = lw_reserve(&used, plan->sum_pixels * plan->sum_columns * 4);
    plan->at.panels = lw_reserve(&used, (size_t)layer->k * plan->capacity);
    plan->common.task_bytes = used;
    /* A layer that is one small call of the kernel would spend as long on its set-up as on its sums. */
    const size_t constant_bytes = plan->at.work - plan->at.weights;
    if (constant_bytes <= MOST_KEPT_BYTES && plan->common.tasks == 1 && plan->stretches == 1 &&
        plan->bands == 1 && plan->y.input_step == 1 && plan->x.input_step == 1 &&
        layer->rows == layer->axis[LW_Y].out * layer->axis[LW_X].out)
        plan->common.job_bytes = (uint16_t)(constant_bytes + sizeof(lw_sliding_job));
}

bool lw_sliding_applies(const lw_layer *layer) {
    return layer->group_channels == layer->group_columns && layer->n >= LW_SLIDING_PANEL && layer->k &&
           layer->k <= MOST_K && layer->axis[LW_Z].kernel == 1 && layer->input.direct;
}

LW_INLINE lw_sliding_shape shape_of(const lw_layer *layer, bool turned) {
    const lw_axis *down = &layer->axis[turned ? LW_X : LW_Y], *across = &layer->axis[turned ? LW_Y : LW_X];
    return (lw_sliding_shape){(size_t)down->kernel,
                              (size_t)across->kernel,
                              (size_t)lw_min(lw_make_lattice(down).stride, MOST_STRIDE + 1),
                              (size_t)lw_min(lw_make_lattice(across).stride, MOST_STRIDE + 1),
                              (size_t)layer->group_channels,
                              turned};
}

static bool offer_kernels(const lw_layer *layer, bool turned, lw_offer *best) {
    const lw_sliding_shape shape = shape_of(layer, turned);
    const unsigned rival = (unsigned)best->macs_per_ns;
    unsigned best_rate = rival;
    if (shape.y_stride > MOST_STRIDE || shape.x_stride > MOST_STRIDE)
        return false;
    for (const lw_sliding_kernel *const *row = sliding_kernels; *row; row++) {
        if (!lw_has_features(layer->call->tiers, (*row)->features))
            continue;
        const unsigned rate = lw_depthwise_rate(layer, (*row)->macs_per_ns, (*row)->lane_taps);
        if (rate <= best_rate)
            continue;
        const lw_sliding_needs needs = (*row)->needs(&shape);
        if (needs.block_bytes) {
            *best = (lw_offer){*row, (float)rate, turned, needs};
            best_rate = rate;
        }
    }
    return best_rate > rival;
}

bool lw_offer_sliding(const lw_layer *layer, lw_offer *best) {
    /* A flat image, or a window of one line as in one-dimensional convolution, is best walked along. */
    const int64_t height = layer->axis[LW_Y].out, width = layer->axis[LW_X].out;
    const bool is_flat =
        layer->axis[LW_Y].kernel == 1 ? width > height : height < FLAT_LINES && width > 2 * height;
    return (is_flat && offer_kernels(layer, true, best)) || offer_kernels(layer, false, best);
}

bool lw_plan_sliding(const lw_layer *layer, const lw_offer *offer, lw_driver_plan *chosen) {
    lw_sliding_plan *plan = (lw_sliding_plan *)chosen;
    plan->kernel = offer->kernel;
    plan->down = offer->turned ? LW_X : LW_Y;
    plan->across = offer->turned ? LW_Y : LW_X;
    plan->y = lw_make_lattice(&layer->axis[plan->down]);
    plan->x = lw_make_lattice(&layer->axis[plan->across]);
    plan->shape = shape_of(layer, offer->turned);
    plan->needs = offer->needs;
    const int64_t macs = lw_product(lw_product(layer->rows, layer->n), layer->k);
    /* The same panels as the driver that takes this layer on other tiers, so that packed weights serve both.
     */
    const bool fills_panels = layer->group_columns == LW_SLIDING_PANEL;
    plan->common = (lw_layer_plan){.layer = layer,
                                   .name = plan->kernel->name,
                                   .format = {LW_SLIDING_PANEL, fills_panels ? 4 : 1,
                                              fills_panels ? LW_SLIDING_PANEL : (uint32_t)layer->n},
                                   .tasks = lw_tasks_for(layer, macs, plan->kernel->macs_per_ns)};
    cut_channels(layer, plan);
    cut_lines(plan);
    lay_out(layer, plan);
    return lw_within_budget(layer->call, plan->common.tasks, plan->common.task_bytes);
}
