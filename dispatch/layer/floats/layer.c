#include "dispatch/layer/floats/layer.h"

#include "abi/commands/clamp.h"
#include "dispatch/layer/fusion.h"

#include <lanewise/layers.h>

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

lw_status lw_plan_float_layer(lw_layer *layer, size_t fusion_offset) {
    lw_float_layer *job = (lw_float_layer *)layer;
    lw_measure_layer(layer);
    LW_TRY(open_fusion(layer, fusion_offset, &job->epilogue));
    LW_TRY(lw_open_layer_weights(layer));
    const lw_panel_format format = lw_float_format(layer);
    job->arithmetic =
        lw_has_narrow_groups(layer) ? lw_depthwise_arithmetic(layer) : lw_gemm_arithmetic(layer);
    job->arithmetic.weights_flags = lw_weights_flags(layer, &format, false);
    layer->call->needs->plan_bytes = sizeof *job;
    return lw_plan_arithmetic(job);
}

const char *lw_describe_float_layer(const lw_layer *layer, int64_t *packed_bytes) {
    *packed_bytes = lw_packed_floats_size(layer);
    return ((const lw_float_layer *)layer)->arithmetic.name;
}

lw_status lw_pack_float_layer(lw_layer *layer, size_t fusion_offset) {
    lw_float_layer *job = (lw_float_layer *)layer;
    (void)fusion_offset;
    lw_measure_layer(layer);
    LW_TRY(open_fusion(layer, 0, &job->epilogue));
    LW_TRY(lw_open_layer_weights(layer));
    if (!layer->packed)
        LW_TRY(lw_bind_data(layer->call, &layer->weights.view));
    LW_TRY(lw_admit_layer(layer, lw_packing_work(layer)));
    return lw_pack_floats(layer);
}
