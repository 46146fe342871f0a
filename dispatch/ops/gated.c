/* GATED: a function of one tensor, times another. */
#include "dispatch/convert/pair.h"
#include "dispatch/ops/ops.h"
#include "dispatch/rows/side_rows.h"

#include <lanewise/transformer.h>

typedef struct gated {
    const lw_float_kernel *kernel;
    uint32_t function;
} gated;

static void run_block(const lw_block *block, const void *detail, const lw_block_place *place) {
    const gated *job = detail;
    (void)place;
    job->kernel->gate(block, job->function);
}

lw_status lw_op_gated(lw_call *call) {
    const lw_report *report = &call->report;
    struct {
        uint32_t function, reserved;
    } given;
    lw_read_params(call, offsetof(lw_gated_command, function), &given, sizeof given);
    if (given.function < LW_FUNCTION_SIGMOID || given.function > LW_FUNCTION_GELU_TANH)
        return LW_REFUSE(report, "function is %u, but must be from 1 to 8", (unsigned)given.function);
    if (given.reserved)
        return LW_REFUSE(report, "reserved is not zero");
    lw_view gate, up, output;
    LW_TRY(lw_open_floats(call, offsetof(lw_gated_command, gate), "gate", LW_VIEW_INPUT, &gate));
    LW_TRY(lw_open_floats(call, offsetof(lw_gated_command, up), "up", LW_VIEW_INPUT, &up));
    LW_TRY(lw_open_floats(call, offsetof(lw_gated_command, output), "output", LW_VIEW_OUTPUT, &output));
    LW_TRY(lw_check_pair(call, &gate, &up, LW_ROUND_DEFAULT, ""));
    LW_TRY(lw_check_pair(call, &gate, &output, LW_ROUND_DEFAULT, ""));

    gated job = {.function = given.function};
    LW_TRY(lw_find_float_kernel(call, "a gate", &job.kernel));
    lw_name_kernel(call, "gated", job.kernel->tier);
    lw_sweep sweep = {.call = call,
                      .views = {&output, &gate, &up},
                      .view_count = 3,
                      .picoseconds = 350,
                      .run = run_block,
                      .detail = &job};
    LW_TRY(lw_bind_operands(call, sweep.views, 3, true));
    LW_TRY(lw_plan_sweep(&sweep));
    lw_run_sweep(&sweep);
    return LW_OK;
}
