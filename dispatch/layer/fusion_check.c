/* Plans and binds the post-ops of an lw_fusion. */
#include "dispatch/layer/fusion.h"

#include "abi/tensor/overlap.h"

#include <lanewise/layers.h>

/* Gives a copy of the output's view another pair, unless the scale is 0. */
static lw_status requantize(lw_view *view, const char *name, float scale, int32_t zero_point,
                            const lw_report *report) {
    if (scale == 0)
        return zero_point == 0
                   ? LW_OK
                   : LW_REFUSE(report,
                               "%s_zero_point is %d, but %s_scale is 0, which stands for the output's pair",
                               name, (int)zero_point, name);
    if (!(scale > 0 && scale < __builtin_inff()))
        return LW_REFUSE(report, "%s_scale is %g, but must be 0, or finite and positive", name,
                         (double)scale);
    if (zero_point < view->type->min || zero_point > view->type->max)
        return LW_REFUSE(report, "%s_zero_point is %d, which does not fit %s", name, (int)zero_point,
                         view->type->name);
    view->quant = (lw_view_quant){.scheme = LW_QUANT_PER_TENSOR, .scale = scale, .zero_point = zero_point};
    return LW_OK;
}

/* The output's view as the command describes it. The layer's own has the pair of its result. */
static lw_view final_output(const lw_layer *layer, const lw_post_ops *ops) {
    lw_view output = layer->output.view;
    output.quant = ops->output_quant;
    return output;
}

/* Not inlined: its views must take no stack while the layer is checked. */
static __attribute__((noinline)) lw_status plan_sum(const lw_layer *layer, lw_post_ops *ops) {
    const lw_call *call = layer->call;
    const lw_fusion_params *given = &ops->given;
    if (given->residual_first > 1)
        return LW_REFUSE(&call->report, "residual_first is %u, but must be 0 or 1",
                         (unsigned)given->residual_first);
    ops->residual_first = given->residual_first;
    lw_view result = final_output(layer, ops), sum = result;
    LW_TRY(requantize(&result, "result", given->result_scale, given->result_zero_point, &call->report));
    LW_TRY(requantize(&sum, "sum", given->sum_scale, given->sum_zero_point, &call->report));
    const lw_view *const terms[] = {&result, &ops->residual.view};
    return lw_prepare_binary(call, LW_BINARY_ADD, terms[given->residual_first], terms[!given->residual_first],
                             &sum, &given->sum_params, "sum_params.", &ops->add);
}

/* An addition reads the output's scale even if the layer, in a fixed-point mode, does not. */
static bool reads_scale(const lw_post_ops *ops) {
    return ops->residual.view.dtype != LW_ABSENT &&
           (ops->given.result_scale == 0 || ops->given.sum_scale == 0);
}

static __attribute__((noinline)) lw_status open_output_quant(const lw_call *call, lw_post_ops *ops) {
    lw_view output;
    LW_TRY(lw_open_tensor(call, LW_MEMBER(gemm, output),
                          LW_VIEW_OUTPUT | (reads_scale(ops) ? 0 : LW_VIEW_IGNORE_SCALES), &output));
    ops->output_quant = output.quant;
    return LW_OK;
}

lw_status lw_plan_fusion(lw_layer *layer, size_t offset, lw_post_ops *ops) {
    const lw_call *call = layer->call;
    const lw_fusion_params *given = &ops->given;
    lw_read_params(call, offset + offsetof(lw_fusion, result_scale), &ops->given, sizeof ops->given);
    ops->residual = layer->output;
    ops->residual.direct = ops->residual.flat = true; /* An absent one must rule out no fast path. */
    ops->offset = offset;
    ops->in_place = ops->residual_first = false;
    LW_TRY(lw_open_tensor(call, offset + offsetof(lw_fusion, residual), "residual", LW_VIEW_OPTIONAL,
                          &ops->residual.view));
    LW_TRY(lw_open_tensor(call, offset + offsetof(lw_fusion, table), "table",
                          LW_VIEW_OPTIONAL | LW_VIEW_IGNORE_QUANT, &ops->table));
    const bool adds = ops->residual.view.dtype != LW_ABSENT;
    if (layer->output.view.dtype != LW_INT8 && layer->output.view.dtype != LW_UINT8)
        return LW_REFUSE(&call->report, "output.dtype is %s, but with a %s it must be int8 or uint8",
                         layer->output.view.type->name, adds ? "residual" : "table");
    LW_TRY(open_output_quant(call, ops));
    if (adds) {
        LW_TRY(lw_check_residual(layer, &ops->residual));
        LW_TRY(plan_sum(layer, ops));
    }
    if (ops->table.dtype != LW_ABSENT)
        LW_TRY(lw_plan_lookup(call, &ops->table, &layer->output.view, &ops->lookup));
    layer->fused = ops;
    return requantize(&layer->output.view, "result", given->result_scale, given->result_zero_point,
                      &call->report);
}

static __attribute__((noinline)) lw_status bind_output_quant(const lw_layer *layer, lw_post_ops *ops) {
    lw_view output = final_output(layer, ops);
    LW_TRY(lw_bind_quant(layer->call, &output, reads_scale(ops), NULL));
    ops->output_quant = output.quant;
    return lw_check_apart(&output, &output, false, &layer->call->report);
}

lw_status lw_bind_fusion(const lw_layer *layer, lw_post_ops *ops) {
    const lw_call *call = layer->call;
    const lw_view *output = &layer->output.view;
    lw_view *residual = &ops->residual.view;
    if (ops->output_quant.count)
        LW_TRY(bind_output_quant(layer, ops));
    if (residual->dtype != LW_ABSENT) {
        LW_TRY(lw_bind_tensor(call, residual, NULL));
        LW_TRY(lw_check_apart(output, residual, true, &call->report));
        ops->in_place = residual->elements && lw_same_addressing(residual, output);
        if (ops->output_quant.count | residual->quant.count)
            LW_TRY(plan_sum(layer, ops));
    }
    return ops->table.dtype == LW_ABSENT ? LW_OK : lw_bind_lookup(call, &ops->table, output, &ops->lookup);
}

lw_status lw_find_fusion(const lw_call *call, size_t offset, bool *found) {
    uint32_t residual, table, function;
    lw_read_params(call, offset + offsetof(lw_fusion, residual), &residual, sizeof residual);
    lw_read_params(call, offset + offsetof(lw_fusion, table), &table, sizeof table);
    lw_read_params(call, offset + offsetof(lw_fusion, function), &function, sizeof function);
    if (function)
        return LW_REFUSE(&call->report,
                         "fusion.function is %u, but an 8-bit layer takes its function as a table",
                         (unsigned)function);
    if (!residual && !table) {
        const size_t stray = lw_first_set_byte(call->command, offset, call->command_bytes);
        if (stray < call->command_bytes)
            return LW_REFUSE(
                &call->report,
                "byte %zu of the command is not zero, but there is neither a residual nor a table", stray);
    }
    if ((residual || table) && !LW_HAS_FUSION)
        return LW_FAIL(&call->report, LW_UNSUPPORTED, "a %s is given, but this build leaves fusion out",
                       residual ? "residual" : "table");
    *found = residual || table;
    return LW_OK;
}
