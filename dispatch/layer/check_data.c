/* The checks of a layer that read its scales, zero points, bias and multipliers. They also learn which
 * steps of the output stage the values call for. */
#include "abi/base/checked.h"
#include "abi/tensor/overlap.h"
#include "dispatch/layer/channel_params.h"

#include <float.h>

enum { CHUNK = 32 };

static lw_quant_bounds own_bounds(const lw_view *view) {
    const lw_view_quant *quant = &view->quant;
    return (lw_quant_bounds){quant->scale, quant->scale, {quant->zero_point, quant->zero_point}};
}

static lw_status find_bounds(const lw_layer *layer, lw_view *view, lw_quant_bounds *bounds) {
    if (view->quant.count)
        return lw_bind_quant(layer->call, view, layer->params.requant == LW_REQUANT_FLOAT, bounds);
    *bounds = own_bounds(view);
    return LW_OK;
}

static int64_t farthest_value(const lw_view *view, lw_range zero_points) {
    return lw_max(view->type->max - zero_points.least, zero_points.most - view->type->min);
}

static float largest_scale(const lw_view *view, const lw_quant_bounds *bounds) {
    return lw_true_scale(view, view->quant.inverse ? bounds->least_scale : bounds->most_scale);
}

/* Rounding is monotonic, so the largest scales give the largest product. */
static lw_status check_scales(const lw_layer *layer, const lw_quant_bounds *inputs,
                              const lw_quant_bounds *outputs, float *largest) {
    const lw_report *report = &layer->call->report;
    *largest = 0;
    if (layer->stage.kind == LW_STAGE_INT32 || layer->stage.kind > LW_STAGE_REQUANT)
        return LW_OK;
    const float input = largest_scale(&layer->input.view, inputs);
    const float weights = largest_scale(&layer->weights.view, &layer->weight_bounds);
    const float output = largest_scale(&layer->output.view, outputs);
    *largest = input * weights;
    if (!(*largest <= FLT_MAX))
        return LW_REFUSE(report, "input.quant scale %g times weights.quant scale %g is not finite",
                         (double)input, (double)weights);
    *largest /= output;
    if (!(*largest <= FLT_MAX))
        return LW_REFUSE(
            report,
            "input.quant scale %g times weights.quant scale %g over output.quant scale %g is not finite",
            (double)input, (double)weights, (double)output);
    return LW_OK;
}

static int64_t largest_bias(const lw_layer *layer) {
    const size_t n = (size_t)layer->n, step = lw_entries_are_dense(&layer->bias) ? n : CHUNK;
    int64_t largest = 0;
    int32_t buffer[CHUNK];
    for (size_t first = 0; first < n; first += step) {
        const size_t count = lw_min_size(step, n - first);
        const uint8_t *values = lw_read_entries(layer, &layer->bias, first, count, buffer);
        const lw_range range = lw_range_of(layer->call->tiers, values, count);
        largest = lw_max(largest, lw_max(-(int64_t)range.least, range.most));
    }
    return largest;
}

static lw_status check_multipliers(lw_layer *layer) {
    const size_t rows = (size_t)layer->multipliers.sizes[0],
                 step = lw_entries_are_dense(&layer->multipliers) ? rows : CHUNK / 2;
    int32_t buffer[CHUNK];
    bool shifts_left = false, shifts_right = true;
    for (size_t first = 0; first < rows; first += step) {
        const size_t count = lw_min_size(step, rows - first);
        const uint8_t *pairs = lw_read_entries(layer, &layer->multipliers, first, count, buffer);
        for (size_t i = 0; i < count; i++) {
            const int32_t multiplier = lw_load_i32(pairs + 8 * i), exponent = lw_load_i32(pairs + 8 * i + 4);
            if (multiplier < 0 || exponent < -31 || exponent > 30)
                return LW_REFUSE(&layer->call->report,
                                 "multipliers[%zu] is (%d, %d), but needs 0 <= M < 2^31 and -31 <= e <= 30",
                                 first + i, (int)multiplier, (int)exponent);
            shifts_left |= exponent > 0;
            shifts_right &= exponent < 0 || !multiplier;
        }
    }
    layer->stage.shifts_left = shifts_left;
    if (!LW_FIRMWARE)
        layer->stage.rounds_up = shifts_right;
    return LW_OK;
}

lw_status lw_check_layer_limits(lw_layer *layer, int64_t work) {
    const lw_view *input = &layer->input.view, *weights = &layer->weights.view, *output = &layer->output.view;
    layer->may_be_deep = lw_terms_of(layer) > LW_SHALLOW_K;
    LW_TRY(lw_admit_layer(layer, work));
    if (input->quant.count | weights->quant.count | output->quant.count)
        return LW_OK;
    const lw_quant_bounds inputs = own_bounds(input), outputs = own_bounds(output);
    float largest;
    layer->weight_bounds = own_bounds(weights);
    return check_scales(layer, &inputs, &outputs, &largest);
}

static lw_status check_constants(lw_layer *layer) {
    lw_view *const views[] = {&layer->weights.view, &layer->bias, &layer->multipliers};
    LW_TRY(find_bounds(layer, &layer->weights.view, &layer->weight_bounds));
    for (size_t i = 0; i < LW_COUNT_OF(views); i++)
        if (views[i]->elements && !views[i]->data)
            LW_TRY(lw_bind_data(layer->call, views[i]));
    if (layer->multipliers.elements)
        LW_TRY(check_multipliers(layer));
    layer->bias_bound = layer->bias.dtype == LW_INT32 ? largest_bias(layer) : 0;
    return LW_OK;
}

/* Reads the quantization of the input and the output, and learns which steps the output stage needs. */
static lw_status settle(lw_layer *layer) {
    lw_view *output = &layer->output.view;
    lw_quant_bounds inputs, outputs;
    float largest;
    LW_TRY(find_bounds(layer, &layer->input.view, &inputs));
    LW_TRY(find_bounds(layer, output, &outputs));
    LW_TRY(check_scales(layer, &inputs, &outputs, &largest));
    const lw_range weight_zeros = layer->weight_bounds.zero_points;
    const int32_t centre = (int32_t)layer->weights.view.type->min + 128;
    const int64_t sum_bound = lw_terms_of(layer) * farthest_value(&layer->input.view, inputs.zero_points) *
                              farthest_value(&layer->weights.view, weight_zeros),
                  bound = sum_bound + layer->bias_bound;
    layer->stage.zero_point = output->quant.zero_point;
    layer->stage.output_scale = lw_true_scale(output, output->quant.scale);
    layer->has_weight_zeros = weight_zeros.least != centre || weight_zeros.most != centre;
    layer->deep = sum_bound > INT32_MAX;
    layer->late_bias = bound > INT32_MAX && layer->bias.dtype == LW_INT32;
    const bool stores_bytes = output->type->bytes == 1 && !layer->per_row;
    layer->fits_sink = stores_bytes && layer->stage.kind == LW_STAGE_REQUANT && bound <= INT32_MAX &&
                       (float)(int32_t)bound * largest < 0x1p31F;
    if (!LW_FIRMWARE && layer->stage.kind == LW_STAGE_DOUBLE_ROUND &&
        layer->stage.low < layer->stage.zero_point)
        layer->stage.rounds_up = false;
    layer->fits_fixed_sink = !LW_FIRMWARE && stores_bytes && layer->stage.kind > LW_STAGE_REQUANT &&
                             !layer->stage.shifts_left && bound < 1 << 30;
    return LW_OK;
}

lw_status lw_keep_layer_data(lw_layer *layer) {
    if (lw_has_buffer(&layer->weights.view) || lw_has_buffer(&layer->bias) ||
        lw_has_buffer(&layer->multipliers))
        return LW_OK;
    LW_TRY(check_constants(layer));
    layer->has_constants = true;
    layer->is_settled = !(layer->input.view.quant.count | layer->output.view.quant.count);
    return layer->is_settled ? settle(layer) : LW_OK;
}

lw_status lw_bind_layer_data(lw_layer *layer) {
    lw_view *output = &layer->output.view;
    const lw_view *const views[] = {output, &layer->input.view, &layer->weights.view, &layer->bias,
                                    &layer->multipliers};
    LW_TRY(lw_bind_data(layer->call, output));
    LW_TRY(lw_bind_data(layer->call, &layer->input.view));
    if (!LW_HAS_PREPARED || !layer->has_constants)
        LW_TRY(check_constants(layer));
    if (!LW_HAS_PREPARED || !layer->is_settled)
        LW_TRY(settle(layer));
    const lw_byte_range written = lw_span_of(output);
    for (size_t i = 0; i < LW_COUNT_OF(views); i++)
        if (LW_FIRMWARE || (i ? !lw_is_clear_of(views[i], written) : output->quant.count))
            LW_TRY(lw_check_apart(output, views[i], false, &layer->call->report));
    return LW_OK;
}
