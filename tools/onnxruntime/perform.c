/* Running a step that is more than a prepared command, or has none. */
#include "general.h"
#include "group.h"
#include "loops.h"

/* The scale that DYNAMIC_QUANTIZE gives in place of an infinite one. */
#define CAPPED_SCALE 0x1p122F

/* `has_command` tells a refusal from a step without a command. */
static OrtStatus *execute(const ep_tensors *tensors, const ep_step *step, const ep_bound_step *bound,
                          const lw_instruction_call *call, bool *has_command) {
    ep_command command;
    *has_command = bound->is_deferred && ep_find_command(tensors, step, bound->start, &command);
    return *has_command ? ep_execute(step, call, &command.block, command.bytes) : NULL;
}

/* Returns whether the step is done. A command may refuse the scales that a run brings. */
static bool run_command(const ep_tensors *tensors, const ep_step *step, const ep_bound_step *bound,
                        const lw_instruction_call *call) {
    uint8_t *pairs = call->buffers[EP_STEP_VALUES];
    bool has_command = call->prepared != NULL;
    if (bound->is_deferred ? pairs && !ep_fits_command(tensors, step)
                           : !has_command || ep_is_lopsided_sum(tensors, step))
        return false;
    if (pairs && step->kind != EP_DYNAMIC_QUANTIZE)
        ep_write_pairs(tensors, step, pairs);
    if (!ep_succeeds(has_command ? ep_run_prepared(step, call)
                                 : execute(tensors, step, bound, call, &has_command)) ||
        !has_command)
        return false;
    if (!pairs || step->kind != EP_DYNAMIC_QUANTIZE)
        return true;
    const float scale = *(const float *)pairs;
    *(float *)tensors->data[step->y.scale_value] = scale;
    *(uint8_t *)tensors->data[step->y.zero_point_value] = (uint8_t)*(const int32_t *)(pairs + sizeof scale);
    return scale != CAPPED_SCALE;
}

static OrtStatus *run_typed(const ep_tensors *tensors, const ep_step *step, const ep_bound_step *bound,
                            const lw_instruction_call *call) {
    bool has_command = false;
    OrtStatus *status = execute(tensors, step, bound, call, &has_command);
    if (!step->type->run)
        return has_command ? status
                           : ep_fail(ORT_NOT_IMPLEMENTED, "%s: no command takes these shapes", step->name);
    return ep_succeeds(status) && has_command ? NULL : step->type->run(tensors, step, call);
}

OrtStatus *ep_perform(const ep_tensors *tensors, const ep_step *step, const ep_bound_step *bound,
                      const lw_instruction_call *call) {
    if (step->type)
        return run_typed(tensors, step, bound, call);
    if (step->kind >= EP_LOOKUP)
        return (step->kind == EP_LOOKUP    ? ep_run_lookup
                : step->kind == EP_SOFTMAX ? ep_run_softmax
                                           : ep_run_resample)(tensors, call->context, step);
    return run_command(tensors, step, bound, call)
               ? NULL
               : ep_run_general(tensors, call->context, step, bound->start);
}
