/* Transposed convolution, on the GEMM driver.
 *
 * Along an axis, the outputs that lie one stride apart are reached by the same few taps. They form an
 * ordinary convolution with stride 1, a phase, so no multiply is spent on the zeros of an upsampled input.
 * The weights are one matrix for each tap, and a phase's panels are those of its taps, joined. */
#include "abi/base/checked.h"
#include "dispatch/call/scratch.h"
#include "dispatch/layer/drivers/drivers.h"

enum { MOST_K_GROUP = 16 };

/* Taps that reach the same phase lie this far apart. */
static int64_t tap_period(const lw_axis *axis) {
    return axis->stride / lw_gcd(axis->stride, axis->dilation);
}

/* States the outputs from `first` on as a convolution, whose kernel is the phase's taps from the last one
 * down. */
static lw_axis take_phase(const lw_axis *axis, int64_t first, lw_phase_axis *phase) {
    const int64_t period = tap_period(axis), reach = first + axis->pad;
    int64_t tap = 0;
    while (tap < lw_min(period, axis->kernel) && (reach - tap * axis->dilation) % axis->stride)
        tap++;
    const int64_t taps = tap < lw_min(period, axis->kernel) ? lw_ceil_div(axis->kernel - tap, period) : 0;
    const int64_t last = tap + (taps - 1) * period;
    *phase = (lw_phase_axis){first, last, period, taps};
    return (lw_axis){.in = axis->in,
                     .out = lw_ceil_div(axis->out - first, axis->stride),
                     .kernel = lw_max(taps, 1),
                     .stride = 1,
                     .dilation = axis->dilation * period / axis->stride,
                     .pad = taps ? (last * axis->dilation - reach) / axis->stride : 0};
}

/* The parts of a layer that all phases share. */
static void start_phase(const lw_layer *whole, lw_layer *layer, size_t k_group) {
    *layer = *whole;
    layer->transposed = layer->pointwise = layer->output.flat = false;
    layer->packed = NULL;
    layer->matrices = 1;
    layer->tap_bytes = (int64_t)lw_align((size_t)whole->group_channels, k_group);
}

static void run(const lw_layer_plan *common) {
    const lw_layer *whole = common->layer;
    lw_matmul_plan plan = *(const lw_matmul_plan *)common;
    lw_phase phase = {.whole = whole};
    lw_layer layer;
    start_phase(whole, &layer, common->format.k_group);
    layer.phase = &phase;
    plan.common.layer = &layer;
    int64_t phases = 1;
    for (int i = LW_Z; i <= LW_X; i++)
        phases *= lw_min(whole->axis[i].stride, whole->axis[i].out);
    for (int64_t index = 0; index < phases; index++) {
        int64_t rest = index;
        layer.rows = whole->batches;
        layer.k = layer.tap_bytes;
        layer.pointwise = !LW_SMALL && layer.tap_bytes == layer.group_channels;
        for (int i = LW_X; i >= LW_Z; i--) {
            const lw_axis *axis = &whole->axis[i];
            const int64_t first = lw_take_digit(&rest, lw_min(axis->stride, axis->out));
            /* Without channels, the kernel's size is not bounded, and does not matter. */
            const lw_axis bounded = {axis->in,     axis->out,      whole->k ? axis->kernel : 1,
                                     axis->stride, axis->dilation, axis->pad};
            layer.axis[i] = take_phase(&bounded, first, &phase.axis[i]);
            layer.rows *= layer.axis[i].out;
            layer.k *= phase.axis[i].taps;
            layer.pointwise &=
                phase.axis[i].taps == 1 && layer.axis[i].pad == 0 && layer.axis[i].out == axis->in;
        }
        lw_set_row_strides(&plan, (size_t)layer.k);
        lw_run_matmul(&plan.common);
    }
}

/* One plan serves all phases: it is made for the most rows and the most taps. */
bool lw_plan_transposed(const lw_layer *whole, lw_matmul_plan *plan) {
    lw_layer layer;
    start_phase(whole, &layer, MOST_K_GROUP);
    layer.rows = whole->batches;
    layer.k = layer.tap_bytes;
    for (int i = LW_Z; i <= LW_X; i++) {
        const lw_axis *axis = &whole->axis[i];
        const int64_t period = tap_period(axis);
        layer.axis[i] =
            (lw_axis){axis->in, lw_ceil_div(axis->out, axis->stride),     lw_ceil_div(axis->kernel, period),
                      1,        axis->dilation / (axis->stride / period), 0};
        layer.rows = lw_product(layer.rows, layer.axis[i].out);
        layer.k = lw_product(layer.k, layer.axis[i].kernel);
    }
    const bool fits = LW_SMALL ? lw_plan_small_matmul(&layer, plan) : lw_plan_matmul(&layer, plan);
    plan->common.layer = whole;
    plan->common.run = run;
    return fits;
}

void lw_join_taps(const lw_phase *phase, const lw_panel_format *format, size_t first_column, size_t columns,
                  uint8_t *panels, uint8_t *sums) {
    const lw_layer *whole = phase->whole;
    const size_t taps = (size_t)(phase->axis[LW_Z].taps * phase->axis[LW_Y].taps * phase->axis[LW_X].taps);
    const size_t tap_bytes = lw_panel_bytes(format, (size_t)whole->k);
    memset(sums, 0, 4 * lw_align(columns, format->panel_columns));
    for (size_t index = 0; index < taps; index++) {
        lw_weights_part part = {0, first_column, columns, 0, (size_t)whole->k};
        int64_t rest = (int64_t)index, weight = 1;
        for (int i = LW_X; i >= LW_Z; i--) {
            const lw_phase_axis *axis = &phase->axis[i];
            part.matrix += (axis->last_tap - lw_take_digit(&rest, axis->taps) * axis->tap_period) * weight;
            weight *= whole->axis[i].kernel;
        }
        lw_add_panels(whole, format, &part, panels + index * tap_bytes, taps * tap_bytes, sums);
    }
}
