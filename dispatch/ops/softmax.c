/* SOFTMAX: in float, or in fixed point. */
#include "kernels/softmax.h"

#include "dispatch/convert/pair.h"
#include "dispatch/ops/ops.h"
#include "dispatch/rows/sweep.h"

#include <lanewise/describe.h>

#include <float.h>

static const lw_softmax_kernel *const kernels[] = {LW_SOFTMAX_KERNELS(LW_ROW)};

typedef struct softmax {
    const lw_float_kernel *floats;
    float beta;
    const lw_softmax_kernel *fixed;
    lw_softmax_stage stage;
} softmax;

static lw_status prepare_fixed(const lw_call *call, const lw_view *input, const lw_view *output,
                               softmax *job) {
    const lw_byte_format in = lw_byte_format_of(input), out = lw_byte_format_of(output);
    if (lw_format_is_known(output) && (out.scale != 1.0F / 256 || out.zero_point != -out.flip))
        return LW_REFUSE(&call->report,
                         "output.quant has scale %g and zero point %d, but for %s must have 1/256 and %d",
                         (double)out.scale, (int)out.zero_point, output->type->name, -out.flip);
    LW_PICK(job->fixed, kernels, call->tiers);
    lw_softmax_stage *stage = &job->stage;
    *stage = (lw_softmax_stage){.in_flip = in.flip, .out_flip = out.flip};
    /* The radius keeps exponents above -31. With steps of 16 or more, only the greatest values count. */
    if (lw_multiplier((double)job->beta * in.scale * (1 << LW_EXPONENT_BITS), stage->multiplier, NULL) ==
        LW_OK)
        stage->radius = (31 << LW_EXPONENT_BITS) >> (stage->multiplier[1] > 0 ? stage->multiplier[1] : 0);
    return LW_OK;
}

static void run_block(const lw_block *block, const void *detail, const lw_block_place *place) {
    const softmax *job = detail;
    (void)place;
    if (!LW_HAS_FLOAT_FUNCTIONS || job->fixed)
        job->fixed->run(block, &job->stage);
    else
        job->floats->softmax(block, job->beta);
}

lw_status lw_op_softmax(lw_call *call) {
    const lw_report *report = &call->report;
    struct {
        uint32_t axis_from_last;
        float beta;
    } given;
    lw_view input, output;
    lw_read_params(call, offsetof(lw_softmax_command, axis_from_last), &given, sizeof given);
    LW_TRY(lw_open_tensor(call, offsetof(lw_softmax_command, input), "input", LW_VIEW_INPUT, &input));
    LW_TRY(lw_open_tensor(call, offsetof(lw_softmax_command, output), "output", LW_VIEW_OUTPUT, &output));
    LW_TRY(lw_check_floats_or_bytes(&input, &output, report));
    LW_TRY(lw_check_pair(call, &input, &output, LW_ROUND_DEFAULT, ""));
    if (given.axis_from_last >= input.rank)
        return LW_REFUSE(report, "axis_from_last is %u, but input has rank %u",
                         (unsigned)given.axis_from_last, (unsigned)input.rank);
    if (!(given.beta >= 0 && given.beta <= FLT_MAX))
        return LW_REFUSE(report, "beta is %g, but must be finite and positive, or 0 for 1",
                         (double)given.beta);

    softmax job = {.beta = given.beta == 0 ? 1 : given.beta};
    lw_sweep sweep = {.call = call,
                      .views = {&output, &input},
                      .view_count = 2,
                      .whole_rows = true,
                      .row_axis = input.rank - 1 - given.axis_from_last,
                      .picoseconds = LW_HAS_FLOAT_FUNCTIONS && input.dtype == LW_FP32 ? 300 : 900,
                      .run = run_block,
                      .detail = &job};
    LW_TRY(lw_bind_operands(call, sweep.views, 2, true));
    if (input.dtype == LW_FP32) {
        LW_TRY(lw_find_float_kernel(call, "an input of fp32", &job.floats));
        lw_name_kernel(call, "softmax", job.floats->tier);
    } else {
        LW_TRY(prepare_fixed(call, &input, &output, &job));
        lw_name_kernel(call, "softmax_fixed", job.fixed->tier);
    }
    LW_TRY(lw_plan_sweep(&sweep));
    lw_run_sweep(&sweep);
    return LW_OK;
}
