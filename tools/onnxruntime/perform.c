/* Running a step that is more than a prepared command, or has none. */
#include "general.h"
#include "group.h"
#include "loops.h"

/* The scale that DYNAMIC_QUANTIZE gives in place of an infinite one. */
#define CAPPED_SCALE 0x1p122F

/* Returns whether the step is done. A command may refuse the scales that a run brings. */
static bool run_command(const ep_tensors *tensors, const ep_step *step, const ep_bound_step *bound,
                        const lw_instruction_call *call) {
    ep_command command;
    if (bound->is_deferred ? !ep_find_command(tensors, step, bound->start, &command)
                           : !call->prepared || ep_is_lopsided_sum(tensors, step))
        return false;
    if (tensors->pairs && step->kind != EP_DYNAMIC_QUANTIZE)
        ep_write_pairs(tensors, step, tensors->pairs);
    return ep_succeeds(call->prepared ? ep_run_prepared(step, call)
                                      : ep_execute(step, call, &command.block, command.bytes));
}

/* Stores the pair that a dynamic quantization has found, and returns whether it holds. */
static bool store_pair(const ep_tensors *tensors, const ep_step *step) {
    const float scale = *(const float *)tensors->pairs;
    *(float *)tensors->data[step->y.scale_value] = scale;
    *(uint8_t *)tensors->data[step->y.zero_point_value] =
        (uint8_t)*(const int32_t *)(tensors->pairs + sizeof scale);
    return scale != CAPPED_SCALE;
}

static OrtStatus *run_typed(const ep_tensors *tensors, const ep_step *step, bool is_deferred,
                            const lw_instruction_call *call) {
    ep_command command;
    const bool has_command = is_deferred && ep_find_command(tensors, step, 0, &command);
    OrtStatus *status = has_command ? ep_execute(step, call, &command.block, command.bytes) : NULL;
    if (!step->type->run)
        return has_command ? status
                           : ep_fail(ORT_NOT_IMPLEMENTED, "%s: no command takes these shapes", step->name);
    return ep_succeeds(status) && has_command ? NULL : step->type->run(tensors, step, call);
}

OrtStatus *ep_perform(const ep_tensors *tensors, const ep_step *step, const ep_bound_step *bound,
                      struct ep_twins *twins, const lw_instruction_call *call) {
    const bool has_run = bound->is_deferred && ep_run_as_twin(twins, tensors, step, call->context);
    if (step->type)
        return has_run ? NULL : run_typed(tensors, step, bound->is_deferred, call);
    if (step->kind >= EP_LOOKUP)
        return (step->kind == EP_LOOKUP    ? ep_run_lookup
                : step->kind == EP_SOFTMAX ? ep_run_softmax
                                           : ep_run_resample)(tensors, call->context, step);
    if ((has_run || run_command(tensors, step, bound, call)) &&
        (step->kind != EP_DYNAMIC_QUANTIZE || store_pair(tensors, step)))
        return NULL;
    return ep_run_general(tensors, call->context, step, bound->start);
}
