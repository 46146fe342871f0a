/* CONVERT, and the operations that are CONVERT with something more checked. */
#include "dispatch/convert/pair.h"
#include "dispatch/ops/ops.h"

enum { FLOAT = 1, QUANTIZED = 2, UNQUANTIZED = 4, TILED = 8 };

/* What each operation demands of its input and its output. */
static const uint8_t demands[][2] = {
    [LW_OP_TESS] = {0, TILED},
    [LW_OP_DETESS] = {TILED, 0},
    [LW_OP_QUANTIZE] = {FLOAT, QUANTIZED},
    [LW_OP_DEQUANTIZE] = {QUANTIZED, FLOAT},
    [LW_OP_QUANTTESS] = {FLOAT, QUANTIZED | TILED},
    [LW_OP_DETESSDEQUANT] = {QUANTIZED, FLOAT},
    [LW_OP_CAST] = {UNQUANTIZED, UNQUANTIZED},
};

static lw_status check_demands(const lw_view *view, unsigned demanded, const lw_report *report) {
    if ((demanded & FLOAT) && !view->type->is_float)
        return LW_REFUSE(report, "%s.dtype is %s, but must be a float type", view->name, view->type->name);
    if ((demanded & QUANTIZED) && view->quant.scheme == LW_QUANT_NONE)
        return LW_REFUSE(report, "%s.quant.scheme is 0 (none), but the tensor must be quantized", view->name);
    if ((demanded & UNQUANTIZED) && view->quant.scheme != LW_QUANT_NONE)
        return LW_REFUSE(report, "%s.quant.scheme is %u, but the tensor must not be quantized", view->name,
                         (unsigned)view->quant.scheme);
    if ((demanded & TILED) && view->kind != LW_TILED)
        return LW_REFUSE(report, "%s.physical_kind is 0 (strided), but must be 1 (tiled)", view->name);
    return LW_OK;
}

lw_status lw_check_conversion_kind(const lw_call *call, const lw_view *input, const lw_view *output) {
    const unsigned op_type = call->header.op_type;
    if (op_type >= LW_COUNT_OF(demands))
        return LW_OK;
    LW_TRY(check_demands(input, demands[op_type][0], &call->report));
    return check_demands(output, demands[op_type][1], &call->report);
}

typedef struct params {
    uint32_t round_mode, saturate_mode, reserved[2];
} params;

lw_status lw_op_convert(lw_call *call) {
    const lw_report *report = &call->report;
    const bool copies_bits = call->header.op_type == LW_OP_TESS || call->header.op_type == LW_OP_DETESS;
    const unsigned options = copies_bits ? LW_VIEW_IGNORE_QUANT : 0;
    lw_view input, output;
    LW_TRY(lw_open_tensor(call, offsetof(lw_convert_command, input), "input", options, &input));
    LW_TRY(lw_open_tensor(call, offsetof(lw_convert_command, output), "output", options | LW_VIEW_OUTPUT,
                          &output));
    params given;
    lw_read_params(call, offsetof(lw_convert_command, round_mode), &given, sizeof given);
    if (given.saturate_mode > 1)
        return LW_REFUSE(report, "saturate_mode is %u, but must be 0 or 1", (unsigned)given.saturate_mode);
    if (given.reserved[0] | given.reserved[1])
        return LW_REFUSE(report, "reserved is not zero");
    if (copies_bits && input.dtype != output.dtype)
        return LW_REFUSE(report, "output.dtype is %s, but must be that of input, %s", output.type->name,
                         input.type->name);
    LW_TRY(lw_check_conversion_kind(call, &input, &output));
    LW_TRY(lw_check_pair(call, &input, &output, given.round_mode, "round_mode"));
    LW_TRY(lw_admit_work(call, lw_work_of(&output, 1)));
    if (call->purpose == LW_TO_EXECUTE)
        LW_TRY(lw_bind_pair(call, &input, &output));
    lw_convert_pair(call, &input, &output, given.round_mode);
    return LW_OK;
}
