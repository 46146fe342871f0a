/* lw_context.policy: the operands that a layer's kernels cannot take as they lie. */
#include "dispatch/layer/layer.h"

lw_status lw_apply_policy(const lw_layer *layer, uint32_t flags, const lw_view *residual,
                          size_t residual_offset) {
    const lw_call *call = layer->call;
    if (!flags || (call->context.policy != LW_POLICY_STRICT &&
                   (call->context.policy != LW_POLICY_TRACED || !call->context.trace)))
        return LW_OK;
    const char *const layout = "its channels do not lie side by side in a strided layout";
    const struct {
        const lw_view *view;
        size_t offset;
        const char *reason;
    } copies[] = {
        {&layer->weights.view, offsetof(lw_gemm_command, weights), "it is not packed"},
        {&layer->weights.view, offsetof(lw_gemm_command, weights), "it was packed for another kernel"},
        {&layer->input.view, offsetof(lw_gemm_command, input), layout},
        {&layer->output.view, sizeof(lw_header) + call->header.num_inputs * sizeof(lw_tensor), layout},
        {residual, residual_offset, layout},
    };
    for (size_t i = 0; i < LW_COUNT_OF(copies); i++) {
        const lw_view *view = copies[i].view;
        if (!view || !(flags >> i & 1))
            continue;
        if (call->context.policy == LW_POLICY_STRICT)
            return LW_FAIL(&call->report, LW_UNSUPPORTED,
                           "%s would be copied, since %s, but context.policy is strict", view->name,
                           copies[i].reason);
        lw_tensor descriptor;
        lw_read_params(call, copies[i].offset, &descriptor, sizeof descriptor);
        const lw_trace_entry entry = {call->report.subject,
                                      view->name,
                                      copies[i].reason,
                                      &descriptor,
                                      (uint64_t)view->elements * view->type->bytes,
                                      LW_STEP_PACK};
        call->context.trace(call->context.trace_user, &entry);
    }
    return LW_OK;
}

lw_status lw_note_copies(const lw_layer *layer, uint32_t weights_flags, const lw_operand *residual) {
    const lw_call *call = layer->call;
    uint32_t flags = 0;
    if (layer->output.view.elements)
        flags = (layer->input.view.elements && !layer->input.direct ? LW_INFO_INPUT_CONVERTED : 0U) |
                (layer->output.direct ? 0U : LW_INFO_OUTPUT_CONVERTED) |
                (residual && !residual->direct ? LW_INFO_RESIDUAL_CONVERTED : 0U);
    call->needs->flags = flags | weights_flags;
    call->needs->keeps_command = call->context.policy == LW_POLICY_TRACED;
    return call->context.policy == LW_POLICY_STRICT
               ? lw_apply_policy(layer, flags, residual ? &residual->view : NULL, 0)
               : LW_OK;
}
