/* SOFTMAX: in float or in fixed point, and the other functions of a whole row. */
#include "dispatch/rows/softmax.h"

#include "dispatch/convert/pair.h"
#include "dispatch/ops/ops.h"
#include "dispatch/rows/int16_softmax.h"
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
    uint32_t function;
    lw_folding folding; /* For an input of int16. */
} softmax;

/* Whether it is any but a softmax from FP32 to FP32 or from 8 bits to 8 bits. */
static bool is_other(const softmax *job) {
    return LW_HAS_INTEGER_FUNCTIONS && (job->function || job->sweep.views[0].dtype == LW_INT16);
}

static lw_status check_other(const lw_call *call, softmax *job) {
    const lw_report *report = &call->report;
    const lw_view *output = &job->sweep.views[0], *input = output + 1;
    const int32_t least = (int32_t)output->type->min;
    if (job->function && job->beta != 1)
        return LW_REFUSE(report, "beta is %g, but only a softmax has one", (double)job->beta);
    LW_TRY(job->function ? lw_check_byte_tensor(output, report) : lw_check_per_tensor(output, report));
    if (job->function || input->dtype != LW_INT16) {
        LW_TRY(lw_check_byte_tensor(input, report));
        return job->function == LW_ROW_SOFTMAX ? lw_check_fixed_output(output, 65536, least, report)
               : job->function == LW_ROW_LOG_SOFTMAX
                   ? lw_check_fixed_output(output, 16, least + 255, report)
                   : lw_check_fixed_output(output, 128, least + 128, report);
    }
    const unsigned axis = job->sweep.kind.row_axis;
    if (input->sizes[axis] > LW_LONGEST_INT16_SOFTMAX)
        return LW_FAIL(report, LW_UNSUPPORTED, "input.sizes[%u] is %lld, past the limit of 2^16 for int16",
                       axis, (long long)input->sizes[axis]);
    LW_TRY(lw_check_per_tensor(input, report));
    job->folding = lw_folding_for(call->tiers, output);
    return lw_check_fixed_output(output, 32768, 0, report);
}

static void run_other(const lw_block *block, const void *plan, const lw_block_place *place) {
    const softmax *job = plan;
    (void)place;
    if (job->sweep.views[1].dtype == LW_INT16)
        lw_run_int16_softmax(&job->folding, job->stage.multiplier, block);
    else if (job->function == LW_ROW_SOFTMAX)
        lw_softmax_to_int16(block, &job->stage);
    else if (job->function == LW_ROW_LOG_SOFTMAX)
        lw_log_softmax(block, &job->stage);
    else
        lw_l2_normalize(block, &job->stage);
}

static lw_status take_formats(const lw_call *call, softmax *job) {
    const lw_view *output = &job->sweep.views[0], *input = output + 1;
    const lw_byte_format in = lw_byte_format_of(input), out = lw_byte_format_of(output);
    if (is_other(job))
        LW_TRY(check_other(call, job));
    else if (lw_format_is_known(output) && (out.scale != 1.0F / 256 || out.zero_point != -out.flip))
        return LW_REFUSE(&call->report,
                         "output.quant has scale %g and zero point %d, but for %s must have 1/256 and %d",
                         (double)out.scale, (int)out.zero_point, output->type->name, -out.flip);
    LW_PICK(job->fixed, kernels, call->tiers);
    lw_softmax_stage *stage = &job->stage;
    *stage =
        (lw_softmax_stage){.in_flip = in.flip, .out_flip = out.flip, .zero_point = (int16_t)in.zero_point};
    if (is_other(job) && input->dtype == LW_INT16) {
        lw_scale_int16_softmax(stage->multiplier, job->beta, in.scale);
        return LW_OK;
    }
    lw_scale_softmax(stage, job->beta, in.scale);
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
        uint32_t function, reserved;
    } given;
    softmax *job = memory;
    lw_view *output = &job->sweep.views[0], *input = output + 1;
    lw_read_params(call, offsetof(lw_softmax_command, axis_from_last), &given, sizeof given);
    LW_TRY(lw_open_tensor(call, LW_MEMBER(softmax, input), LW_VIEW_INPUT, input));
    LW_TRY(lw_open_tensor(call, LW_MEMBER(softmax, output), LW_VIEW_OUTPUT, output));
    if (given.function > (LW_HAS_INTEGER_FUNCTIONS ? LW_ROW_L2_NORMALIZE : LW_ROW_SOFTMAX) || given.reserved)
        return LW_REFUSE(
            report,
            "function is %u and reserved is %u, but this build has functions 0 to %d, and reserved must be 0",
            (unsigned)given.function, (unsigned)given.reserved,
            LW_HAS_INTEGER_FUNCTIONS ? LW_ROW_L2_NORMALIZE : 0);
    job->function = given.function;
    if (!is_other(job))
        LW_TRY(lw_check_floats_or_bytes(input, output, report));
    LW_TRY(lw_check_pair(call, input, output, LW_ROUND_DEFAULT, ""));
    if (given.axis_from_last >= input->rank)
        return LW_REFUSE(report, "axis_from_last is %u, but input has rank %u",
                         (unsigned)given.axis_from_last, (unsigned)input->rank);
    if (!(given.beta >= 0 && given.beta <= FLT_MAX))
        return LW_REFUSE(report, "beta is %g, but must be finite and positive, or 0 for 1",
                         (double)given.beta);

    const bool floats = input->dtype == LW_FP32 && !is_other(job);
    job->beta = given.beta == 0 ? 1 : given.beta;
    job->fixed = NULL;
    job->sweep.kind =
        (lw_sweep_kind){is_other(job) ? run_other : run_block, 2, .picoseconds = floats ? 300 : 900,
                        .whole_rows = true, .row_axis = input->rank - 1 - given.axis_from_last};
    LW_TRY(floats ? lw_find_float_kernel(call, "an input of fp32", &job->floats) : take_formats(call, job));
    if (!is_other(job))
        lw_name_kernel(call, floats ? "softmax" : "softmax_fixed",
                       floats ? job->floats->tier : job->fixed->tier);
    else if (input->dtype == LW_INT16)
        lw_name_kernel(call, "softmax_int16", job->folding.kernel->tier);
    else
        lw_name_kernel(call, "row_function", LW_TIER_SCALAR);
    return lw_plan_sweep(call, &job->sweep);
}

static lw_status bind(lw_call *call, void *memory) {
    softmax *job = memory;
    LW_TRY(lw_bind_sweep(call, job));
    return lw_has_arrays(job->sweep.views, 2) ? take_formats(call, job) : LW_OK;
}

const lw_op lw_op_softmax = {sizeof(softmax), plan, bind, .run = lw_run_sweep};
