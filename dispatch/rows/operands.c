#include "dispatch/rows/operands.h"

#include "abi/commands/clamp.h"
#include "abi/tensor/overlap.h"

lw_status lw_check_byte_tensor(const lw_view *view, const lw_report *report) {
    LW_TRY(lw_check_8_bit(view, report));
    return lw_check_per_tensor(view, report);
}

lw_status lw_check_fixed_output(const lw_view *output, int32_t steps, int32_t zero_point,
                                const lw_report *report) {
    const lw_byte_format out = lw_byte_format_of(output);
    const float ratio = out.scale * (float)steps;
    if (lw_format_is_known(output) && (ratio < 0.999F || ratio > 1.001F || out.zero_point != zero_point))
        return LW_REFUSE(
            report, "output.quant has scale %g and zero point %d, but for %s must have 1/%d and %d",
            (double)out.scale, (int)out.zero_point, output->type->name, (int)steps, (int)zero_point);
    return LW_OK;
}

lw_status lw_check_floats_or_bytes(const lw_view *input, const lw_view *output, const lw_report *report) {
    if (input->dtype == LW_FP32 && output->dtype == LW_FP32)
        return LW_OK;
    if (input->type->bytes != 1 || output->type->bytes != 1)
        return LW_REFUSE(report, "input.dtype is %s and output.dtype is %s, but both must be fp32, or 8-bit",
                         input->type->name, output->type->name);
    LW_TRY(lw_check_byte_tensor(input, report));
    return lw_check_byte_tensor(output, report);
}

lw_byte_format lw_byte_format_of(const lw_view *view) {
    return (lw_byte_format){lw_true_scale(view, lw_view_scale(view, 0)), lw_view_zero_point(view, 0),
                            view->dtype == LW_INT8 ? 128 : 0};
}

lw_status lw_check_requant(const lw_requant_params *params, const char *prefix, const lw_view *output,
                           lw_bounds *bounds, const lw_report *report) {
    if (params->requant > LW_REQUANT_DOUBLE_ROUND)
        return LW_REFUSE(report, "%srequant is %u, but must be 0 (float) or 1 (double round)", prefix,
                         (unsigned)params->requant);
    lw_clamp_bounds clamp;
    LW_TRY(
        lw_check_clamp(params->activation, params->min, params->max, prefix, output->type, &clamp, report));
    *bounds = (lw_bounds){clamp.low, clamp.high};
    return LW_OK;
}

lw_status lw_bind_operands(const lw_call *call, lw_view *views, unsigned count, bool in_place) {
    for (unsigned i = 0; i < count; i++) {
        LW_TRY(lw_bind_tensor(call, &views[i], NULL));
        LW_TRY(lw_check_apart(views, &views[i], in_place, &call->report));
    }
    return LW_OK;
}

lw_status lw_refuse_budget(const lw_call *call, size_t least_bytes) {
    return LW_FAIL(&call->report, LW_NO_MEMORY,
                   "context.scratch_budget is %zu, but these layouts need at least %zu bytes",
                   call->context.scratch_budget, lw_scratch_needed(least_bytes));
}

const lw_float_kernel *lw_pick_float_kernel(lw_tiers tiers) {
    static const lw_float_kernel *const kernels[] = {LW_FLOAT_KERNELS(LW_ROW)};
    const lw_float_kernel *kernel;
    LW_PICK(kernel, kernels, tiers);
    return kernel;
}
