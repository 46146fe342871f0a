/* CONVERT, and the operations that are CONVERT with something more checked. */
#include "abi/tensor/checks.h"
#include "dispatch/convert/pair.h"
#include "dispatch/ops/ops.h"

typedef struct params {
    uint32_t round_mode, saturate_mode, reserved[2];
} params;

typedef struct pair {
    lw_view input, output;
    uint32_t round_mode;
} pair;

static lw_status plan(const lw_call *call, void *memory) {
    const lw_report *report = &call->report;
    const bool copies_bits = call->header.op_type == LW_OP_TESS || call->header.op_type == LW_OP_DETESS;
    const unsigned options = copies_bits ? LW_VIEW_IGNORE_QUANT : 0;
    pair *job = memory;
    lw_view *input = &job->input, *output = &job->output;
    LW_TRY(lw_open_tensor(call, LW_MEMBER(convert, input), options, input));
    LW_TRY(lw_open_tensor(call, LW_MEMBER(convert, output), options | LW_VIEW_OUTPUT, output));
    params given;
    lw_read_params(call, offsetof(lw_convert_command, round_mode), &given, sizeof given);
    if (given.saturate_mode > 1)
        return LW_REFUSE(report, "saturate_mode is %u, but must be 0 or 1", (unsigned)given.saturate_mode);
    if (given.reserved[0] | given.reserved[1])
        return LW_REFUSE(report, "reserved is not zero");
    if (copies_bits)
        LW_TRY(lw_check_same_dtype(output, input, report));
    LW_TRY(lw_check_conversion_kind(call, input, output));
    LW_TRY(lw_check_pair(call, input, output, given.round_mode, "round_mode"));
    job->round_mode = given.round_mode;
    return lw_admit_work(call, lw_work_of(output, 1));
}

static lw_status bind(lw_call *call, void *memory) {
    pair *job = memory;
    return lw_bind_pair(call, &job->input, &job->output);
}

static void run(const lw_call *call, void *memory) {
    const pair *job = memory;
    lw_convert_pair(call, &job->input, &job->output, job->round_mode);
}

static void describe(const lw_call *call, void *memory, lw_info *info) {
    const pair *job = memory;
    lw_describe_pair(call, &job->input, &job->output, job->round_mode, info);
}

const lw_op lw_op_convert = {sizeof(pair), plan, bind, run, .describe = describe};
