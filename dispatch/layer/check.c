/* The checks of a layer that need only its descriptors. */
#include "abi/base/checked.h"
#include "abi/commands/clamp.h"
#include "abi/tensor/checks.h"
#include "dispatch/layer/area.h"

#define MAX_COLUMNS ((int64_t)1 << 30)

static lw_status choose_stage(lw_layer *layer, const lw_report *report) {
    const lw_view *output = &layer->output.view;
    const uint32_t dtype = output->dtype, scheme = output->quant.scheme, requant = layer->params.requant;
    lw_stage *stage = &layer->stage;
    *stage = (lw_stage){.element_bytes = output->type->bytes};
    if (dtype == LW_INT8 || dtype == LW_UINT8 || dtype == LW_INT16) {
        if (scheme != LW_QUANT_PER_TENSOR)
            return LW_REFUSE(report,
                             "output.quant.scheme is %u, but an output of %s must be quantized per tensor",
                             (unsigned)scheme, output->type->name);
        stage->kind = (lw_stage_kind)(LW_STAGE_REQUANT + requant);
        return LW_OK;
    }
    if (dtype != LW_INT32 && dtype != LW_FP32 && dtype != LW_BF16 && dtype != LW_FP16)
        return LW_REFUSE(report,
                         "output.dtype is %s, but must be int8, uint8, int16, int32, fp32, bf16 or fp16",
                         output->type->name);
    if (scheme != LW_QUANT_NONE)
        return LW_REFUSE(report, "output.quant.scheme is %u, but an output of int32 must be plain",
                         (unsigned)scheme);
    if (requant != LW_REQUANT_FLOAT)
        return LW_REFUSE(report,
                         "requant is %u, a fixed-point mode, but output.dtype is %s, which is not quantized",
                         (unsigned)requant, output->type->name);
    stage->kind = dtype == LW_INT32  ? LW_STAGE_INT32
                  : dtype == LW_FP32 ? LW_STAGE_FP32
                  : dtype == LW_BF16 ? LW_STAGE_BF16
                                     : LW_STAGE_FP16;
    return LW_OK;
}

static lw_status take_clamp(lw_layer *layer, const lw_report *report) {
    const lw_layer_params *params = &layer->params;
    lw_clamp_bounds bounds;
    LW_TRY(lw_check_clamp(params->activation, params->min, params->max, "", layer->output.view.type, &bounds,
                          report));
    layer->stage.min = bounds.min;
    layer->stage.max = bounds.max;
    layer->stage.low = bounds.low;
    layer->stage.high = bounds.high;
    return LW_OK;
}

static lw_status open_tensors(lw_layer *layer, const lw_call *call) {
    const unsigned scales = layer->params.requant == LW_REQUANT_FLOAT ? 0 : LW_VIEW_IGNORE_SCALES;
    const unsigned optional = LW_VIEW_OPTIONAL | LW_VIEW_IGNORE_QUANT;
    LW_TRY(lw_open_tensor(call, LW_MEMBER(gemm, input), scales, &layer->input.view));
    LW_TRY(
        lw_open_tensor(call, LW_MEMBER(gemm, weights), scales | LW_VIEW_MAY_BE_PACKED, &layer->weights.view));
    LW_TRY(lw_open_tensor(call, LW_MEMBER(gemm, bias), optional, &layer->bias));
    LW_TRY(lw_open_tensor(call, LW_MEMBER(gemm, multipliers), optional, &layer->multipliers));
    return lw_open_tensor(call, LW_MEMBER(gemm, output), scales | LW_VIEW_OUTPUT, &layer->output.view);
}

lw_status lw_check_layer_float(const lw_view *view, const lw_report *report) {
    if (view->dtype == LW_FP32 || view->dtype == LW_BF16 || view->dtype == LW_FP16)
        return LW_OK;
    return LW_REFUSE(report, "%s.dtype is %s, but in a float layer it must be fp32, bf16 or fp16", view->name,
                     view->type->name);
}

static lw_status check_float_layer(const lw_layer *layer) {
    const lw_report *report = &layer->call->report;
    const lw_view *input = &layer->input.view, *weights = &layer->weights.view;
    if (input->type->is_float != weights->type->is_float) {
        const lw_view *odd = input->type->is_float ? input : weights, *other = odd == input ? weights : input;
        return LW_REFUSE(report,
                         "%s.dtype is %s, but must be int8 or uint8, since %s.dtype is %s, not a float",
                         odd->name, odd->type->name, other->name, other->type->name);
    }
    LW_TRY(lw_check_layer_float(input, report));
    LW_TRY(lw_check_layer_float(weights, report));
    if (layer->params.requant > LW_REQUANT_DOUBLE_ROUND)
        return LW_REFUSE(report,
                         "requant is %u, but in a float layer it must be 0 (fused) or 1 (rounded twice)",
                         (unsigned)layer->params.requant);
    if (layer->multipliers.dtype != LW_ABSENT)
        return LW_REFUSE(report, "multipliers.dtype is %s, but in a float layer the tensor must be absent",
                         layer->multipliers.type->name);
    return LW_OK;
}

static lw_status check_8_bit_input(const lw_view *input, const lw_report *report) {
    if (input->type->bytes == 1)
        return LW_OK;
    if (input->dtype == LW_INT16)
        return LW_FAIL(report, LW_UNSUPPORTED,
                       "input.dtype is int16, but this build leaves int16_layers out");
    return LW_REFUSE(report, "input.dtype is %s, but must be int8, uint8, int16 or a float",
                     input->type->name);
}

lw_status lw_open_layer(lw_layer *layer, const lw_call *call) {
    const lw_report *report = &call->report;
    lw_start_layer(layer, call);
    lw_read_params(call, offsetof(lw_gemm_command, requant), &layer->params, sizeof layer->params);
    if (layer->params.requant > LW_REQUANT_SINGLE_ROUND)
        return LW_REFUSE(report, "requant is %u, but must be 0 (float), 1 (double round) or 2 (single round)",
                         (unsigned)layer->params.requant);
    LW_TRY(open_tensors(layer, call));
    if (layer->input.view.type->is_float || layer->weights.view.type->is_float)
        return LW_HAS_FLOAT_LAYERS
                   ? check_float_layer(layer)
                   : LW_FAIL(report, LW_UNSUPPORTED,
                             "the input or the weights are floats, but this build leaves float_layers out");
    if (!lw_is_int16_layer(layer)) {
        LW_TRY(check_8_bit_input(&layer->input.view, report));
        LW_TRY(lw_check_8_bit(&layer->weights.view, report));
    }
    LW_TRY(choose_stage(layer, report));
    const uint32_t scheme = layer->input.view.quant.scheme;
    layer->per_row = scheme == LW_QUANT_PER_AXIS || scheme == LW_QUANT_PER_ROW;
    if (!layer->per_row && scheme != LW_QUANT_NONE && scheme != LW_QUANT_PER_TENSOR)
        return LW_REFUSE(report, "input.quant.scheme is %u, but must be per tensor or per row",
                         (unsigned)scheme);
    return take_clamp(layer, report);
}

lw_status lw_check_layer_width(const lw_layer *layer) {
    const lw_report *report = &layer->call->report;
    const lw_view *bias = &layer->bias;
    if (layer->n > MAX_COLUMNS)
        return LW_FAIL(report, LW_UNSUPPORTED,
                       "weights.sizes[%u] is %lld, past the limit of 2^30 output channels",
                       layer->weights.column_axis, (long long)layer->n);
    if (bias->dtype == LW_ABSENT)
        return LW_OK;
    LW_TRY(lw_check_rank(bias, 1, report));
    if (bias->sizes[0] != layer->n)
        return LW_REFUSE(report, "bias.sizes[0] is %lld, but there are %lld output channels",
                         (long long)bias->sizes[0], (long long)layer->n);
    return LW_OK;
}

static lw_status check_multipliers(const lw_layer *layer, const lw_report *report) {
    const lw_view *multipliers = &layer->multipliers;
    const unsigned requant = layer->params.requant;
    if (requant == LW_REQUANT_FLOAT) {
        if (multipliers->dtype != LW_ABSENT)
            return LW_REFUSE(report,
                             "multipliers.dtype is %s, but with requant 0 (float) the tensor must be absent",
                             multipliers->type->name);
        return LW_OK;
    }
    if (multipliers->dtype != LW_INT32)
        return LW_REFUSE(report, "multipliers.dtype is %s, but requant %u needs int32 multipliers",
                         multipliers->dtype ? multipliers->type->name : "0 (absent)", requant);
    LW_TRY(lw_check_rank(multipliers, 2, report));
    if ((multipliers->sizes[0] != 1 && multipliers->sizes[0] != layer->n) || multipliers->sizes[1] != 2)
        return LW_REFUSE(report, "multipliers.sizes are [%lld, %lld], but must be [%lld, 2] or [1, 2]",
                         (long long)multipliers->sizes[0], (long long)multipliers->sizes[1],
                         (long long)layer->n);
    return LW_OK;
}

lw_status lw_check_layer_columns(const lw_layer *layer) {
    const lw_report *report = &layer->call->report;
    const lw_view_quant *quant = &layer->weights.view.quant;
    const uint32_t bias = layer->bias.dtype;
    if (quant->scheme != LW_QUANT_NONE && quant->scheme != LW_QUANT_PER_TENSOR &&
        quant->scheme != LW_QUANT_PER_AXIS)
        return LW_REFUSE(report, "weights.quant.scheme is %u, but must be per tensor or per axis",
                         (unsigned)quant->scheme);
    if (quant->scheme == LW_QUANT_PER_AXIS && quant->axis != layer->weights.column_axis)
        return LW_REFUSE(report,
                         "weights.quant.quant_axis is %u, but only the output channels, axis %u, may differ",
                         (unsigned)quant->axis, layer->weights.column_axis);
    if (bias != LW_ABSENT && bias != LW_INT32 && (bias != LW_FP32 || !layer->output.view.type->is_float) &&
        (bias != LW_INT64 || !lw_is_int16_layer(layer)))
        return LW_REFUSE(
            report,
            "bias.dtype is %s, but must be int32, or fp32 with a float output, or int64 with an int16 input",
            layer->bias.type->name);
    LW_TRY(lw_check_layer_width(layer));
    return check_multipliers(layer, report);
}

void lw_measure_layer(lw_layer *layer) {
    const lw_operand *output = &layer->output;
    layer->group_channels = layer->weights.view.sizes[layer->weights.channel_axis];
    layer->group_columns = layer->groups > 1 ? layer->n / layer->groups : layer->n;
    layer->batches = 1;
    for (unsigned i = 0; i < output->batch_rank; i++)
        layer->batches = lw_product(layer->batches, output->view.sizes[output->batch_axis + i]);
    layer->rows = layer->batches;
    layer->k = layer->group_channels;
    layer->tap_bytes = layer->group_channels * (int64_t)lw_input_bytes(layer);
    layer->pointwise = true;
    for (int i = LW_X; i >= LW_Z && output->spatial_axis[i] != LW_NO_AXIS; i--) {
        const lw_axis *axis = &layer->axis[i];
        layer->rows = lw_product(layer->rows, axis->out);
        layer->k = lw_product(layer->k, lw_is_transposed(layer) ? 1 : axis->kernel);
        layer->pointwise &= axis->kernel == 1 && axis->stride == 1 && axis->pad == 0 && axis->in == axis->out;
    }
    lw_classify_operand(&layer->input);
    if (layer->weights.view.kind == LW_STRIDED)
        lw_classify_operand(&layer->weights);
    lw_classify_operand(&layer->output);
}

lw_status lw_check_residual(const lw_layer *layer, lw_operand *residual) {
    const lw_call *call = layer->call;
    const lw_view *view = &residual->view, *output = &layer->output.view;
    LW_TRY(lw_check_same_rank(view, output, &call->report));
    for (unsigned axis = 0; axis < view->rank; axis++)
        LW_TRY(lw_check_size(view, axis, output->sizes[axis], "the output's", &call->report));
    lw_classify_operand(residual);
    return LW_OK;
}

lw_status lw_admit_layer(const lw_layer *layer, int64_t work) {
    /* An 8-bit transposed convolution may pad each tap's channels to a multiple of 16. */
    const bool pads = lw_is_transposed(layer) && !lw_is_float_layer(layer);
    const int64_t terms = pads ? lw_product((layer->k + 15) & -16, layer->matrices) : lw_terms_of(layer);
    if (terms > LW_MOST_TERMS)
        return LW_FAIL(&layer->call->report, LW_UNSUPPORTED,
                       "weights.sizes give K = %lld, past the limit of 2^23 terms in a sum",
                       (long long)terms);
    return lw_admit_work(layer->call, work);
}
