/* Two prepared layers of streaming models, which the kernel of one_window.h runs: a depthwise one with a
 * single window, whose tiles would take several times as long as its sums; and one row times a few columns,
 * whose panel is mostly padding. */
#include "kernels/one_window.h"
#include "dispatch/layer/drivers/drivers.h"

enum { LANES = 16, MOST_COLUMNS = 4, LEAST_K = 256, MOST_COLUMNS_BYTES = 60 << 10 };

static const lw_window_kernel *const window_kernels[] = {LW_WINDOW_KERNELS(LW_ROW) NULL};

static const lw_window_kernel *window_kernel(lw_tiers tiers) {
    const lw_window_kernel *const *row = window_kernels;
    while (*row && !lw_has_features(tiers, (*row)->features))
        row++;
    return *row;
}

static bool is_one_window(const lw_depthwise_plan *plan) {
    const lw_layer *layer = plan->common.layer;
    for (const lw_axis *axis = layer->axis; axis < layer->axis + 3; axis++)
        if (axis->pad || axis->kernel != axis->in || (axis->dilation != 1 && axis->kernel != 1))
            return false;
    return plan->by_rows && !plan->kernel->signed_input && layer->rows == 1 &&
           (size_t)layer->n <= plan->columns && layer->input.flat && layer->output.direct && !layer->fused &&
           !layer->has_weight_zeros && !layer->late_bias;
}

/* The sums take the place of the channels' constants in scratch, which a prepared layer keeps elsewhere. */
static void call_window(const lw_call *call, const lw_layer *layer, const lw_layer_plan *common,
                        const uint8_t *input, uint8_t *output, uint8_t *scratch) {
    const lw_channel_params *columns = layer->kept_columns;
    const lw_results results = {.sums =
                                    (int32_t *)(scratch + ((const lw_depthwise_plan *)common)->at.columns),
                                .out = output,
                                .lines = 1,
                                .rows = 1,
                                .columns = columns->count};
    window_kernel(call->tiers)
        ->multiply(&(lw_window_job){input, layer->input.stride[LW_X], lw_input_flip(layer, false),
                                    columns->panels, columns->offsets, results.sums, (size_t)layer->k,
                                    columns->count});
    columns->kernel->finish(&results, &columns->stage);
}

const lw_channel_params *lw_keep_depthwise(lw_layer_plan *common, uint8_t *memory) {
    static const lw_driver one_call = {.run = lw_run_depthwise, .call_once = call_window};
    const lw_depthwise_plan *plan = (const lw_depthwise_plan *)common;
    if (window_kernel(common->layer->call->tiers) && is_one_window(plan))
        common->driver = &one_call;
    return lw_keep_columns(common->layer, &common->format, plan->kernel->signed_input, memory);
}

size_t lw_thin_columns_bytes(const lw_layer *layer) {
    const bool is_thin = layer->rows == 1 && layer->n <= MOST_COLUMNS && layer->k >= LEAST_K &&
                         layer->k <= LW_SHALLOW_K && layer->n * layer->k <= MOST_COLUMNS_BYTES;
    return is_thin && window_kernel(layer->call->tiers) ? (size_t)(layer->n * layer->k) : 0;
}

static const int8_t *thin_columns(const lw_channel_params *columns) {
    return (const int8_t *)columns + lw_columns_bytes(columns->capacity);
}

/* The row is a window of 16 channels, and each column is a panel for it. */
static void call_thin(const lw_call *call, const lw_layer *layer, const lw_layer_plan *common,
                      const uint8_t *input, uint8_t *output, uint8_t *scratch) {
    static const int32_t zeros[LANES];
    const lw_channel_params *columns = layer->kept_columns;
    const size_t k = (size_t)layer->k;
    const uint8_t flip = lw_input_flip(layer, false);
    int32_t lanes[LANES], *sums = (int32_t *)(scratch + ((const lw_matmul_plan *)common)->at.sums);
    for (size_t n = 0; n < columns->count; n++) {
        const int8_t *column = thin_columns(columns) + n * k;
        window_kernel(call->tiers)
            ->multiply(&(lw_window_job){input, LANES, flip, (const uint8_t *)column, zeros, lanes, k / LANES,
                                        LANES});
        uint32_t sum = (uint32_t)columns->offsets[n];
        for (size_t i = 0; i < LANES; i++)
            sum += (uint32_t)lanes[i];
        for (size_t i = k - k % LANES; i < k; i++)
            sum += (uint32_t)((input[i] ^ flip) * column[i]);
        sums[n] = (int32_t)sum;
    }
    columns->kernel->finish(
        &(lw_results){.sums = sums, .out = output, .lines = 1, .rows = 1, .columns = columns->count},
        &columns->stage);
}

void lw_keep_thin_columns(lw_layer_plan *common, const lw_channel_params *columns, uint8_t *memory) {
    static const lw_driver one_call = {.run = lw_run_matmul, .call_once = call_thin};
    const size_t group = common->format.k_group, width = common->format.panel_columns;
    for (size_t n = 0; n < columns->count; n++)
        for (size_t i = 0; i < (size_t)common->layer->k; i++)
            *memory++ = columns->panels[(i / group * width + n) * group + i % group];
    common->driver = &one_call;
}
