/* GATED: a function of one tensor, times another. */
#include "dispatch/convert/pair.h"
#include "dispatch/ops/ops.h"
#include "dispatch/rows/auxiliary.h"

#include <lanewise/transformer.h>

typedef struct gated {
    lw_sweep sweep;
    const lw_float_kernel *kernel;
    uint32_t function;
} gated;

static void run_block(const lw_block *block, const void *plan, const lw_block_place *place) {
    const gated *job = plan;
    (void)place;
    job->kernel->gate(block, job->function);
}

static lw_status plan(const lw_call *call, void *memory) {
    const lw_report *report = &call->report;
    struct {
        uint32_t function, reserved;
    } given;
    lw_read_params(call, offsetof(lw_gated_command, function), &given, sizeof given);
    if (given.function < LW_FUNCTION_SIGMOID || given.function > LW_FUNCTION_GELU_TANH)
        return LW_REFUSE(report, "function is %u, but must be from 1 to 8", (unsigned)given.function);
    if (given.reserved)
        return LW_REFUSE(report, "reserved is not zero");
    gated *job = memory;
    lw_view *output = &job->sweep.views[0], *gate = output + 1, *up = output + 2;
    LW_TRY(lw_open_floats(call, LW_MEMBER(gated, gate), LW_VIEW_INPUT, gate));
    LW_TRY(lw_open_floats(call, LW_MEMBER(gated, up), LW_VIEW_INPUT, up));
    LW_TRY(lw_open_floats(call, LW_MEMBER(gated, output), LW_VIEW_OUTPUT, output));
    LW_TRY(lw_check_pair(call, gate, up, LW_ROUND_DEFAULT, ""));
    LW_TRY(lw_check_pair(call, gate, output, LW_ROUND_DEFAULT, ""));

    job->function = given.function;
    LW_TRY(lw_find_float_kernel(call, "a gate", &job->kernel));
    lw_name_kernel(call, "gated", job->kernel->tier);
    job->sweep.kind = (lw_sweep_kind){run_block, 3, .picoseconds = 350};
    return lw_plan_sweep(call, &job->sweep);
}

const lw_op lw_op_gated = {sizeof(gated), plan, lw_bind_sweep, .run = lw_run_sweep};
