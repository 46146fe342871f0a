#include "dispatch/layer/int16/layer.h"

#include "dispatch/layer/drivers/drivers.h"
#include "dispatch/layer/int16/arithmetic.h"
#include "kernels/int16_layer.h"

#include <lanewise/layers.h>

static lw_status check_symmetric(const lw_layer *layer, const lw_view *view, lw_range zero_points) {
    if (!zero_points.least && !zero_points.most)
        return LW_OK;
    return LW_REFUSE(&layer->call->report,
                     "%s.quant has the zero point %d, but with an int16 input it must be 0", view->name,
                     (int)(zero_points.least ? zero_points.least : zero_points.most));
}

/* Zero points that lie in memory read as 0 until they are bound, so binding checks again. */
static lw_status check_zero_points(const lw_layer *layer, lw_range of_weights) {
    const int32_t of_input = layer->input.view.quant.zero_point;
    LW_TRY(check_symmetric(layer, &layer->input.view, (lw_range){of_input, of_input}));
    return check_symmetric(layer, &layer->weights.view, of_weights);
}

static lw_status open_weights(lw_layer *layer) {
    const lw_report *report = &layer->call->report;
    const lw_view *weights = &layer->weights.view;
    if (weights->dtype != LW_INT8 && weights->dtype != LW_INT16)
        return LW_REFUSE(report, "weights.dtype is %s, but with an int16 input it must be int8 or int16",
                         weights->type->name);
    return lw_open_integer_weights(layer);
}

lw_status lw_plan_int16_layer(lw_layer *layer, size_t fusion_offset) {
    lw_float_layer *job = (lw_float_layer *)layer;
    const lw_call *call = layer->call;
    const size_t end = lw_min_size(call->command_bytes, fusion_offset + sizeof(lw_fusion));
    if (fusion_offset && end > fusion_offset && lw_first_set_byte(call->command, fusion_offset, end) < end)
        return LW_REFUSE(&call->report,
                         "fusion is not all zeros, but a layer with an int16 input takes none");
    if (layer->per_row)
        return LW_REFUSE(&call->report,
                         "input.quant.scheme is %u, but an int16 input must be quantized per tensor",
                         (unsigned)layer->input.view.quant.scheme);
    if (layer->output.view.type->is_float)
        return LW_REFUSE(&call->report,
                         "output.dtype is %s, but with an int16 input it must be int8, uint8, int16 or int32",
                         layer->output.view.type->name);
    LW_TRY(open_weights(layer));
    const int32_t zero_point = layer->weights.view.quant.zero_point;
    LW_TRY(check_zero_points(layer, (lw_range){zero_point, zero_point}));
    LW_TRY(lw_check_layer_limits(layer, lw_layer_work(layer)));
    job->epilogue.residual.direct = true;
    job->arithmetic = lw_int16_arithmetic(layer);
    call->needs->plan_bytes = sizeof *job;
    return lw_plan_arithmetic(job);
}

static lw_status check_wide_bias(const lw_layer *layer) {
    for (size_t n = 0; n < (size_t)layer->n; n++) {
        const int64_t bias = lw_integer_bias(layer, n);
        if (bias < -LW_MOST_BIAS || bias > LW_MOST_BIAS)
            return LW_REFUSE(&layer->call->report, "bias[%zu] is %lld, past the limit of 2^60 in magnitude",
                             n, (long long)bias);
    }
    return LW_OK;
}

lw_status lw_keep_int16_layer(const lw_call *call, void *plan, uint8_t *memory) {
    (void)call, (void)memory;
    return lw_keep_layer_data(plan);
}

lw_status lw_bind_int16_layer(lw_call *call, void *plan) {
    lw_layer *layer = plan;
    const lw_view *const views[] = {&layer->input.view, &layer->weights.view, &layer->bias,
                                    &layer->multipliers, &layer->output.view};
    layer->call = call;
    LW_TRY(lw_bind_layer_data(layer));
    layer->deep = layer->late_bias =
        false; /* The arithmetic finds out from the sums when it needs 64 bits. */
    LW_TRY(check_zero_points(layer, layer->weight_bounds.zero_points));
    if (layer->bias.dtype == LW_INT64)
        LW_TRY(check_wide_bias(layer));
    if (layer->output.view.elements == 0)
        return LW_OK;
    LW_TRY(lw_take_scratch(call, views, LW_COUNT_OF(views)));
    return lw_apply_policy(layer, call->needs->flags, NULL, 0);
}

/* The weights are packed as those of an 8-bit layer are, with no appendix. */
static lw_layer_plan packing_plan(const lw_layer *layer) {
    static const lw_driver plain = {0};
    return (lw_layer_plan){.layer = layer, .driver = &plain, .format = lw_int16_panel_format(layer)};
}

const char *lw_describe_int16_layer(const lw_layer *layer, int64_t *packed_bytes) {
    const lw_layer_plan plan = packing_plan(layer);
    *packed_bytes = layer->weights.view.dtype == LW_INT8 ? lw_packed_size(&plan) : 0;
    return ((const lw_float_layer *)layer)->arithmetic.name;
}

lw_status lw_pack_int16_layer(lw_layer *layer, size_t fusion_offset) {
    (void)fusion_offset;
    LW_TRY(open_weights(layer));
    if (layer->weights.view.dtype != LW_INT8)
        return LW_FAIL(&layer->call->report, LW_UNSUPPORTED,
                       "weights.dtype is int16, which has no packed form");
    if (!layer->packed)
        LW_TRY(lw_bind_data(layer->call, &layer->weights.view));
    LW_TRY(lw_admit_layer(layer, lw_packing_work(layer)));
    const lw_layer_plan plan = packing_plan(layer);
    return lw_pack_panels(&plan);
}
