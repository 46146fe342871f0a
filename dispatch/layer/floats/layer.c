/* GEMM and convolution with float weights: their checks, and the choice of an arithmetic. */
#include "abi/commands/clamp.h"
#include "dispatch/layer/floats/weights.h"
#include "dispatch/layer/fusion.h"

#include <lanewise/layers.h>

lw_status lw_open_float_layer(const lw_layer *layer) {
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
    if (layer->params.requant != LW_REQUANT_FLOAT)
        return LW_REFUSE(report, "requant is %u, but in a float layer it must be 0",
                         (unsigned)layer->params.requant);
    if (layer->multipliers.dtype != LW_ABSENT)
        return LW_REFUSE(report, "multipliers.dtype is %s, but in a float layer the tensor must be absent",
                         layer->multipliers.type->name);
    return LW_OK;
}

static lw_status open_fusion(const lw_layer *layer, size_t offset, lw_epilogue *epilogue) {
    const lw_call *call = layer->call;
    const lw_report *report = &call->report;
    if (!offset || call->command_bytes <= offset)
        return lw_open_epilogue(epilogue, layer, call->command_bytes, 0);
    lw_fusion_params given;
    uint32_t table;
    lw_read_params(call, offset + offsetof(lw_fusion, result_scale), &given, sizeof given);
    lw_read_params(call, offset + offsetof(lw_fusion, table), &table, sizeof table);
    const char *const stray = table                      ? "table.dtype"
                              : given.result_scale != 0  ? "result_scale"
                              : given.result_zero_point  ? "result_zero_point"
                              : given.sum_scale != 0     ? "sum_scale"
                              : given.sum_zero_point     ? "sum_zero_point"
                              : given.sum_params.requant ? "sum_params.requant"
                                                         : NULL;
    if (stray)
        return LW_REFUSE(report, "%s is not zero, but only an 8-bit layer takes it", stray);
    if (given.residual_first > 1)
        return LW_REFUSE(report, "residual_first is %u, but must be 0 or 1", (unsigned)given.residual_first);
    LW_TRY(lw_open_epilogue(epilogue, layer, offset + offsetof(lw_fusion, residual), given.function));
    if (given.sum_params.activation && epilogue->residual.view.dtype == LW_ABSENT)
        return LW_REFUSE(report,
                         "sum_params.activation is %u, but there is no residual, and so no sum to clamp",
                         (unsigned)given.sum_params.activation);
    lw_clamp_bounds bounds;
    LW_TRY(lw_check_clamp(given.sum_params.activation, given.sum_params.min, given.sum_params.max,
                          "sum_params.", layer->output.view.type, &bounds, report));
    epilogue->sum_min = bounds.min;
    epilogue->sum_max = bounds.max;
    return LW_OK;
}

static uint32_t weights_flags(const lw_layer *layer) {
    if (layer->packed)
        return layer->stored.header.section_columns == lw_float_section_columns(layer)
                   ? 0
                   : LW_INFO_WEIGHTS_STALE;
    return layer->weights.view.elements && layer->weights.view.kind != LW_OPAQUE ? LW_INFO_WEIGHTS_PLAIN : 0;
}

lw_status lw_run_float_layer(lw_layer *layer, size_t fusion_offset) {
    const lw_call *call = layer->call;
    lw_epilogue epilogue;
    lw_measure_layer(layer);
    /* Packing reads only the weights. */
    LW_TRY(open_fusion(layer, call->purpose == LW_TO_PACK ? 0 : fusion_offset, &epilogue));
    LW_TRY(lw_open_layer_weights(layer));
    if (call->purpose == LW_TO_PACK)
        return lw_pack_floats(layer);
    lw_arithmetic arithmetic =
        lw_has_narrow_groups(layer) ? lw_depthwise_arithmetic(layer) : lw_gemm_arithmetic(layer);
    arithmetic.weights_flags = weights_flags(layer);
    LW_TRY(lw_run_arithmetic(layer, &epilogue, &arithmetic));
    if (call->purpose == LW_TO_QUERY)
        call->info->packed_bytes = (uint64_t)lw_packed_floats_size(layer);
    return LW_OK;
}
