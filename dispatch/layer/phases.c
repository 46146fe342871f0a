#include "dispatch/layer/phases.h"

#include "abi/base/checked.h"
#include "dispatch/call/scratch.h"

/* Taps that reach the same phase lie this far apart. */
static int64_t tap_period(const lw_axis *axis) {
    return axis->stride / lw_gcd(axis->stride, axis->dilation);
}

/* States the outputs from `first` on as a convolution, whose kernel is the phase's taps from the last one
 * down. */
static lw_axis phase_along(const lw_axis *axis, int64_t first, lw_phase_axis *phase) {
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
    layer->rows = whole->batches;
    layer->k = (int64_t)lw_align((size_t)whole->group_channels, k_group);
    layer->tap_bytes = layer->k * (int64_t)lw_input_bytes(whole);
}

void lw_largest_phase(const lw_layer *whole, size_t k_group, lw_layer *layer) {
    start_phase(whole, layer, k_group);
    for (int i = LW_Z; i <= LW_X; i++) {
        const lw_axis *axis = &whole->axis[i];
        const int64_t period = tap_period(axis);
        layer->axis[i] =
            (lw_axis){axis->in, lw_ceil_div(axis->out, axis->stride),     lw_ceil_div(axis->kernel, period),
                      1,        axis->dilation / (axis->stride / period), 0};
        layer->rows = lw_product(layer->rows, layer->axis[i].out);
        layer->k = lw_product(layer->k, layer->axis[i].kernel);
    }
}

bool lw_take_phase(const lw_layer *whole, size_t k_group, int64_t index, lw_layer *layer, lw_phase *phase) {
    start_phase(whole, layer, k_group);
    phase->whole = whole;
    layer->phase = phase;
    layer->pointwise = !LW_FIRMWARE && layer->k == layer->group_channels;
    for (int i = LW_X; i >= LW_Z; i--) {
        const lw_axis *axis = &whole->axis[i];
        const int64_t first = lw_take_digit(&index, lw_min(axis->stride, axis->out));
        /* Without channels, the kernel's size is not bounded, and does not matter. */
        const lw_axis bounded = {axis->in,     axis->out,      whole->k ? axis->kernel : 1,
                                 axis->stride, axis->dilation, axis->pad};
        layer->axis[i] = phase_along(&bounded, first, &phase->axis[i]);
        layer->rows *= layer->axis[i].out;
        layer->k *= phase->axis[i].taps;
        layer->pointwise &=
            phase->axis[i].taps == 1 && layer->axis[i].pad == 0 && layer->axis[i].out == axis->in;
    }
    return index == 0;
}

size_t lw_phase_matrix(const lw_phase *phase, int64_t tap) {
    int64_t matrix = 0, weight = 1;
    for (int i = LW_X; i >= LW_Z; i--) {
        const lw_phase_axis *axis = &phase->axis[i];
        matrix += (axis->last_tap - lw_take_digit(&tap, axis->taps) * axis->tap_period) * weight;
        weight *= phase->whole->axis[i].kernel;
    }
    return (size_t)matrix;
}

lw_area lw_spread_area(const lw_phase *phase, lw_area area) {
    const lw_axis *axis = phase->whole->axis;
    area.z = phase->axis[LW_Z].first + area.z * axis[LW_Z].stride;
    area.y = phase->axis[LW_Y].first + area.y * axis[LW_Y].stride;
    area.x = phase->axis[LW_X].first + area.x * axis[LW_X].stride;
    area.y_step *= axis[LW_Y].stride;
    area.x_step *= axis[LW_X].stride;
    return area;
}

void lw_join_taps(const lw_phase *phase, const lw_panel_format *format, size_t first_column, size_t columns,
                  uint8_t *panels, uint8_t *sums) {
    const lw_layer *whole = phase->whole;
    const size_t taps = (size_t)(phase->axis[LW_Z].taps * phase->axis[LW_Y].taps * phase->axis[LW_X].taps);
    const size_t tap_bytes = lw_panel_bytes(format, (size_t)whole->k);
    memset(sums, 0, 4 * lw_align(columns, format->panel_columns));
    for (size_t index = 0; index < taps; index++) {
        const lw_weights_part part = {lw_phase_matrix(phase, (int64_t)index), first_column, columns, 0,
                                      (size_t)whole->k};
        lw_add_panels(whole, format, &part, panels + index * tap_bytes, taps * tap_bytes, sums);
    }
}
