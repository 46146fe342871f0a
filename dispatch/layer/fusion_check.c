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

lw_status lw_check_residual(const lw_layer *layer, lw_operand *residual) {
    const lw_call *call = layer->call;
    const lw_view *view = &residual->view, *output = &layer->output.view;
    if (view->rank != output->rank)
        return LW_REFUSE(&call->report, "residual.rank is %u, but the output's is %u", (unsigned)view->rank,
                         (unsigned)output->rank);
    for (unsigned axis = 0; axis < view->rank; axis++)
        if (view->sizes[axis] != output->sizes[axis])
            return LW_REFUSE(&call->report, "residual.sizes[%u] is %lld, but the output's is %lld", axis,
                             (long long)view->sizes[axis], (long long)output->sizes[axis]);
    lw_classify_operand(residual);
    return LW_OK;
}

static lw_status open_residual(lw_layer *layer, const lw_view *output, lw_fused_steps *steps) {
    const lw_call *call = layer->call;
    lw_view *view = &steps->residual.view;
    LW_TRY(lw_check_residual(layer, &steps->residual));
    if (call->purpose != LW_TO_EXECUTE)
        return LW_OK;
    LW_TRY(lw_bind_tensor(call, view, NULL));
    steps->in_place = view->elements && lw_same_addressing(view, output);
    return lw_check_apart(output, view, true, &call->report);
}

static lw_status prepare_sum(const lw_call *call, const lw_view *output, const lw_fusion_params *given,
                             lw_fused_steps *steps) {
    if (given->residual_first > 1)
        return LW_REFUSE(&call->report, "residual_first is %u, but must be 0 or 1",
                         (unsigned)given->residual_first);
    steps->residual_first = given->residual_first;
    lw_view result = *output, sum = *output;
    LW_TRY(requantize(&result, "result", given->result_scale, given->result_zero_point, &call->report));
    LW_TRY(requantize(&sum, "sum", given->sum_scale, given->sum_zero_point, &call->report));
    const lw_view *const terms[] = {&result, &steps->residual.view};
    return lw_prepare_binary(call, LW_BINARY_ADD, terms[given->residual_first], terms[!given->residual_first],
                             &sum, &given->sum_params, "sum_params.", &steps->add);
}

/* Apart, so that its views take no stack while the layer runs. */
static __attribute__((noinline)) lw_status open_steps(lw_layer *layer, size_t offset, lw_fused_steps *steps) {
    const lw_call *call = layer->call;
    lw_fusion_params given;
    lw_read_params(call, offset + offsetof(lw_fusion, result_scale), &given, sizeof given);
    steps->residual = layer->output;
    steps->residual.direct = steps->residual.flat = true; /* So an absent one is in nobody's way. */
    steps->offset = offset;
    steps->in_place = steps->residual_first = false;
    LW_TRY(lw_open_tensor(call, offset + offsetof(lw_fusion, residual), "residual", LW_VIEW_OPTIONAL,
                          &steps->residual.view));
    LW_TRY(lw_open_tensor(call, offset + offsetof(lw_fusion, table), "table",
                          LW_VIEW_OPTIONAL | LW_VIEW_IGNORE_QUANT, &steps->table));
    const bool adds = steps->residual.view.dtype != LW_ABSENT;
    if (layer->output.view.dtype != LW_INT8 && layer->output.view.dtype != LW_UINT8)
        return LW_REFUSE(&call->report, "output.dtype is %s, but with a %s it must be int8 or uint8",
                         layer->output.view.type->name, adds ? "residual" : "table");

    /* An addition reads the output's scale even if the layer, in a fixed-point mode, does not. */
    const bool reads_scale = adds && (given.result_scale == 0 || given.sum_scale == 0);
    lw_view output;
    LW_TRY(lw_open_tensor(call, offsetof(lw_gemm_command, output), "output",
                          LW_VIEW_OUTPUT | (reads_scale ? 0 : LW_VIEW_IGNORE_SCALES), &output));
    if (call->purpose == LW_TO_EXECUTE) {
        LW_TRY(lw_view_bind_data(&output, &call->context, &call->report));
        LW_TRY(lw_bind_quant(call, &output, reads_scale, NULL));
        LW_TRY(lw_check_apart(&output, &output, false, &call->report));
    }
    if (adds) {
        LW_TRY(open_residual(layer, &output, steps));
        LW_TRY(prepare_sum(call, &output, &given, steps));
    }
    if (steps->table.dtype != LW_ABSENT)
        LW_TRY(lw_prepare_lookup(call, &steps->table, &output, &steps->lookup));
    return requantize(&layer->output.view, "result", given.result_scale, given.result_zero_point,
                      &call->report);
}

static __attribute__((noinline)) lw_status run_with_steps(lw_layer *layer, size_t offset) {
    lw_fused_steps steps;
    LW_TRY(open_steps(layer, offset, &steps));
    layer->fused = &steps;
    const lw_status status = lw_run_layer(layer);
    layer->fused = NULL;
    return status;
}

lw_status lw_run_fused_layer(lw_layer *layer, size_t offset) {
    const lw_call *call = layer->call;
    if (call->command_bytes <= offset)
        return lw_run_layer(layer);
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
    /* Packing reads only the weights. */
    return (residual || table) && call->purpose != LW_TO_PACK ? run_with_steps(layer, offset)
                                                              : lw_run_layer(layer);
}

/* Vector kernels like long rows. */
static void join_rows(lw_block *block, bool has_second) {
    const ptrdiff_t width = (ptrdiff_t)block->columns;
    if (block->out_stride == width && block->in[0].stride == width &&
        (!has_second || block->in[1].stride == width)) {
        block->columns *= block->rows;
        block->rows = 1;
    }
}

void lw_run_fused_steps(const lw_layer *layer, const lw_area *area, const lw_results *results,
                        const lw_results *target) {
    const lw_fused_steps *steps = layer->fused;
    const bool adds = steps->residual.view.elements;
    lw_results residual = *results;
    if (adds && steps->residual.direct) {
        lw_aim_results(&steps->residual, area, &residual);
    } else if (adds) {
        residual.out += area->channels;
        lw_convert_area(layer, &steps->residual, area, residual.out, (size_t)residual.line_stride,
                        (size_t)residual.row_stride);
    }
    for (size_t line = 0; line < area->lines; line++) {
        const lw_results *const terms[] = {results, &residual}, *first = terms[steps->residual_first],
                                *second = terms[!steps->residual_first];
        lw_block block = {{{lw_results_out(first, line, 0), first->row_stride, false},
                           {lw_results_out(second, line, 0), second->row_stride, false}},
                          lw_results_out(target, line, 0),
                          target->row_stride,
                          area->pixels,
                          area->channels};
        join_rows(&block, adds);
        if (adds) {
            lw_run_binary(&steps->add, &block);
            block = lw_block_in_place(block.out, block.out_stride, NULL, 0, block.rows, block.columns);
        }
        if (steps->table.dtype != LW_ABSENT)
            lw_run_lookup(&steps->lookup, &block);
    }
}
