#include "tests/abi/commands/sample.h"

sample s;

static void reset(lw_tensor input, lw_tensor weights, uint32_t channel_axis, lw_tensor output) {
    memset(&s, 0, sizeof s);
    memset(s.data.output, 0x5a, sizeof s.data.output);
    for (int i = 0; i < 8; i++) {
        s.data.scales[i] = 0.25F;
        s.data.multipliers[i][0] = 1 << 30;
    }
    const lw_tensor bias = lw_vector(LW_INT32, s.data.bias, 4);
    lw_set_scale(&input, 0.5F, 3);
    lw_set_axis_scales(&weights, channel_axis, s.data.scales, s.data.zero_points);
    lw_set_scale(&output, 2, 7);
    s.command = lw_make_conv(&input, &weights, &bias, &output);
    s.bytes = sizeof s.command;
    s.context = (lw_context)LW_CONTEXT_INIT;
}

void reset_gemm(void) {
    reset(lw_matrix(LW_UINT8, s.data.input, 2, 3), lw_matrix(LW_INT8, s.data.weights, 3, 4), 1,
          lw_matrix(LW_UINT8, s.data.output, 2, 4));
    s.command.header.op_type = LW_OP_GEMM;
    s.bytes = sizeof(lw_gemm_command);
}

void reset_fixed_point(void) {
    reset_gemm();
    s.command.requant = LW_REQUANT_DOUBLE_ROUND;
    s.command.multipliers = lw_matrix(LW_INT32, s.data.multipliers, 4, 2);
}

void reset_conv(void) {
    reset(lw_dense(LW_UINT8, s.data.input, 4, (const int64_t[]){1, 5, 5, 6}),
          lw_dense(LW_INT8, s.data.weights, 4, (const int64_t[]){4, 3, 3, 6}), 0,
          lw_dense(LW_UINT8, s.data.output, 4, (const int64_t[]){1, 3, 3, 4}));
}

void set_plain_output(uint32_t dtype) {
    const lw_strided_view shape = s.command.output.logical;
    s.command.output = lw_dense(dtype, s.data.output, shape.rank, shape.sizes);
}

const char *sample_complaint(lw_status status, const char *text, bool query_sees_it) {
    lw_error error = {""};
    lw_info info = {.kernel = "untouched"};
    const lw_status queried = lw_query(&s.context, &s.command, s.bytes, &info, &error);
    const char *complaint = query_sees_it ? failure_complaint(queried, &error, status, text)
                                          : failure_complaint(queried, &error, LW_OK, "");
    if (complaint)
        return complaint;
    if (queried != LW_OK && strcmp(info.kernel, "untouched") != 0)
        return "lw_query failed, but wrote its lw_info";
    if (status == LW_OK)
        return failure_complaint(lw_execute(&s.context, &s.command, s.bytes, &error), &error, LW_OK, "");
    return refusal_complaint(&s.context, &s.command, s.bytes, &s.data, sizeof s.data, status, text);
}
