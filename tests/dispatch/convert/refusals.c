/* Bad conversions get a message, and the output stays as it was. */
#include "tests/dispatch/convert/trial.h"
#include "tests/support/expect.h"

static float source[6] = {1, 2, 3, 4, 5, 6}, target[8];

static lw_convert_command valid(uint16_t op_type, uint32_t from, uint32_t to) {
    const lw_tensor input = lw_matrix(from, source, 2, 3), output = lw_matrix(to, target, 2, 3);
    lw_convert_command command = lw_make_convert(&input, &output);
    command.header.op_type = op_type;
    return command;
}

#define REFUSED(op_type, from, to, change, text)                                                             \
    do {                                                                                                     \
        lw_convert_command c = valid(op_type, from, to);                                                     \
        change;                                                                                              \
        EXPECT_REFUSED(NULL, c, target, sizeof target, LW_INVALID, text);                                    \
    } while (0)
#define CONVERT_REFUSED(change, text) REFUSED(LW_OP_CONVERT, LW_FP32, LW_INT8, change, text)

Test(refusals, shapes_and_parameters) {
    CONVERT_REFUSED(c.output.logical.rank = 1, "convert: output.rank is 1, but input has rank 2");
    CONVERT_REFUSED(c.output.logical.sizes[1] = 2, "output.sizes[1] is 2, but that of input is 3");
    CONVERT_REFUSED((lw_set_axes(&c.input, "HW"), lw_set_axes(&c.output, "?H")),
                    "output.axis_semantics[1] is H, but that of input is W");
    CONVERT_REFUSED(c.round_mode = 5, "round_mode is 5, but must be");
    CONVERT_REFUSED(c.saturate_mode = 2, "saturate_mode is 2");
    CONVERT_REFUSED(c.reserved[1] = 1, "reserved is not zero");
    REFUSED(LW_OP_CAST, LW_FP32, LW_BF16, c.round_mode = LW_ROUND_HALF_AWAY,
            "round_mode is 128, but output is bf16");
    REFUSED(LW_OP_CAST, LW_INT8, LW_FP32, c.round_mode = LW_ROUND_TO_POS_INF,
            "round_mode is 3, but output is fp32");
}

Test(refusals, memory) {
    const float scales[] = {1, 0, 1};
    CONVERT_REFUSED(c.output.storage.nbytes = 5, "output reaches byte 6, past its storage of 5 bytes");
    CONVERT_REFUSED(c.input.storage.addr = 0, "input.storage.addr is 0");
    CONVERT_REFUSED(c.output.logical.strides_bytes[0] = 0, "output.strides_bytes[0] is 0");
    CONVERT_REFUSED(lw_set_axis_scales(&c.output, 1, scales, NULL), "output.quant.scale_addr[1] is 0");
    CONVERT_REFUSED(c.input.storage.addr = c.output.storage.addr, "output.storage overlaps input");
    target[0] = target[1] = target[2] = 1;
    CONVERT_REFUSED(lw_set_axis_scales(&c.output, 1, target, NULL), "output overlaps the scales");
    REFUSED(LW_OP_CAST, LW_FP32, LW_INT32, c.input.storage.addr = c.output.storage.addr + 4,
            "identical addressing");
}

Test(refusals, what_each_operation_demands) {
    REFUSED(LW_OP_TESS, LW_INT8, LW_INT8, (void)c, "tess: output.physical_kind is 0 (strided)");
    REFUSED(LW_OP_TESS, LW_INT8, LW_UINT8, set_tiled(&c.output),
            "output.dtype is uint8, but must be that of input, int8");
    REFUSED(LW_OP_DETESS, LW_INT8, LW_INT8, set_tiled(&c.output), "detess: input.physical_kind");
    REFUSED(LW_OP_QUANTIZE, LW_INT32, LW_INT8, lw_set_scale(&c.output, 1, 0), "input.dtype is int32");
    REFUSED(LW_OP_QUANTIZE, LW_FP32, LW_INT8, (void)c, "output.quant.scheme is 0 (none)");
    REFUSED(LW_OP_DEQUANTIZE, LW_INT8, LW_FP32, (void)c, "input.quant.scheme is 0 (none)");
    REFUSED(LW_OP_DEQUANTIZE, LW_INT8, LW_INT32, lw_set_scale(&c.input, 1, 0), "output.dtype is int32");
    REFUSED(LW_OP_QUANTTESS, LW_FP32, LW_INT8, lw_set_scale(&c.output, 1, 0),
            "quanttess: output.physical_kind");
    REFUSED(LW_OP_QUANTTESS, LW_FP32, LW_INT8, set_tiled(&c.output), "output.quant.scheme is 0 (none)");
    REFUSED(LW_OP_CAST, LW_INT8, LW_FP32, lw_set_scale(&c.input, 1, 0), "input.quant.scheme is 1");
    REFUSED(LW_OP_CAST, LW_FP32, LW_INT8, lw_set_scale(&c.output, 1, 0), "output.quant.scheme is 1");
}
