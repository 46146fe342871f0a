/* SOFTMAX: in float, or in fixed point. */
#include "kernels/softmax.h"

#include "dispatch/convert/pair.h"
#include "dispatch/ops/ops.h"
#include "dispatch/rows/sweep.h"

#include <lanewise/describe.h>

#include <float.h>

static const lw_softmax_kernel *const kernels[] = {LW_SOFTMAX_KERNELS(LW_ROW)};

typedef struct softmax {
    lw_sweep sweep;
    const lw_float_kernel *floats;
    float beta;
    const lw_softmax_kernel *fixed;
    lw_softmax_stage stage;
} softmax;

static lw_status take_formats(const lw_call *call, softmax *job) {
    const lw_view *output = &job->sweep.views[0], *input = output + 1;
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

static void run_block(const lw_block *block, const void *plan, const lw_block_place *place) {
    const softmax *job = plan;
    (void)place;
    if (!LW_HAS_FLOAT_FUNCTIONS || job->fixed)
        job->fixed->run(block, &job->stage);
    else
        job->floats->softmax(block, job->beta);
}

static lw_status plan(const lw_call *call, void *memory) {
    const lw_report *report = &call->report;
    struct {
        uint32_t axis_from_last;
        float beta;
    } given;
    softmax *job = memory;
    lw_view *output = &job->sweep.views[0], *input = output + 1;
    lw_read_params(call, offsetof(lw_softmax_command, axis_from_last), &given, sizeof given);
    LW_TRY(lw_open_tensor(call, offsetof(lw_softmax_command, input), "input", LW_VIEW_INPUT, input));
    LW_TRY(lw_open_tensor(call, offsetof(lw_softmax_command, output), "output", LW_VIEW_OUTPUT, output));
    LW_TRY(lw_check_floats_or_bytes(input, output, report));
    LW_TRY(lw_check_pair(call, input, output, LW_ROUND_DEFAULT, ""));
    if (given.axis_from_last >= input->rank)
        return LW_REFUSE(report, "axis_from_last is %u, but input has rank %u",
                         (unsigned)given.axis_from_last, (unsigned)input->rank);
    if (!(given.beta >= 0 && given.beta <= FLT_MAX))
        return LW_REFUSE(report, "beta is %g, but must be finite and positive, or 0 for 1",
                         (double)given.beta);

    const bool floats = input->dtype == LW_FP32;
    job->beta = given.beta == 0 ? 1 : given.beta;
    job->fixed = NULL;
    LW_TRY(floats ? lw_find_float_kernel(call, "an input of fp32", &job->floats) : take_formats(call, job));
    lw_name_kernel(call, floats ? "softmax" : "softmax_fixed", floats ? job->floats->tier : job->fixed->tier);
    job->sweep.kind = (lw_sweep_kind){run_block, 2, .picoseconds = floats ? 300 : 900, .whole_rows = true,
                                      .row_axis = input->rank - 1 - given.axis_from_last};
    return lw_plan_sweep(call, &job->sweep);
}

static lw_status bind(lw_call *call, void *memory) {
    softmax *job = memory;
    LW_TRY(lw_bind_sweep(call, job));
    return lw_has_arrays(job->sweep.views, 2) ? take_formats(call, job) : LW_OK;
}

const lw_op lw_op_softmax = {sizeof(softmax), plan, bind, .run = lw_run_sweep};
