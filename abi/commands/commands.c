/* Helpers that fill commands. */
#include <lanewise/lanewise.h>

#include "abi/base/checked.h"

#include <string.h>

#define HEADER(type, inputs, outputs)                                                                        \
    .header = {                                                                                              \
        .abi_version = LW_ABI_VERSION, .op_type = (type), .num_inputs = (inputs), .num_outputs = (outputs)}

/* Fills the field that has the argument's name. */
#define GIVEN(tensor) .tensor = *((tensor) ? (tensor) : &absent) // NOLINT(bugprone-macro-parentheses)
static const lw_tensor absent;

lw_convert_command lw_make_convert(const lw_tensor *input, const lw_tensor *output) {
    return (lw_convert_command){HEADER(LW_OP_CONVERT, 1, 1), GIVEN(input), GIVEN(output)};
}

lw_gemm_command lw_make_gemm(const lw_tensor *input, const lw_tensor *weights, const lw_tensor *bias,
                             const lw_tensor *output) {
    return (lw_gemm_command){HEADER(LW_OP_GEMM, 4, 1), GIVEN(input), GIVEN(weights), GIVEN(bias),
                             GIVEN(output)};
}

lw_conv_command lw_make_conv(const lw_tensor *input, const lw_tensor *weights, const lw_tensor *bias,
                             const lw_tensor *output) {
    const lw_gemm_command shared = lw_make_gemm(input, weights, bias, output);
    lw_conv_command command = {.groups = 0};
    memcpy(&command, &shared, sizeof shared);
    command.header.op_type = LW_OP_CONV;
    return command;
}

lw_block_gemm_command lw_make_block_gemm(uint32_t format, const lw_tensor *input, const lw_tensor *weights,
                                         const lw_tensor *bias, const lw_tensor *output) {
    return (lw_block_gemm_command){HEADER(LW_OP_BLOCK_GEMM, 6, 1),
                                   .format = format,
                                   GIVEN(input),
                                   GIVEN(weights),
                                   GIVEN(bias),
                                   GIVEN(output)};
}

lw_block_lookup_command lw_make_block_lookup(uint32_t format, const lw_tensor *indices,
                                             const lw_tensor *weights, const lw_tensor *output) {
    return (lw_block_lookup_command){HEADER(LW_OP_BLOCK_LOOKUP, 4, 1), .format = format, GIVEN(indices),
                                     GIVEN(weights), GIVEN(output)};
}

lw_lstm_command lw_make_lstm(const lw_tensor *input, const lw_tensor *input_weights,
                             const lw_tensor *recurrent_weights, const lw_tensor *bias,
                             const lw_tensor *output, const lw_tensor *hidden, const lw_tensor *cell) {
    return (lw_lstm_command){HEADER(LW_OP_LSTM, 4, 3),
                             GIVEN(input),
                             GIVEN(input_weights),
                             GIVEN(recurrent_weights),
                             GIVEN(bias),
                             GIVEN(output),
                             GIVEN(hidden),
                             GIVEN(cell)};
}

lw_svdf_command lw_make_svdf(const lw_tensor *features, const lw_tensor *weights, const lw_tensor *bias,
                             const lw_tensor *output, const lw_tensor *state) {
    return (lw_svdf_command){
        HEADER(LW_OP_SVDF, 3, 2), GIVEN(features), GIVEN(weights), GIVEN(bias), GIVEN(output), GIVEN(state)};
}

lw_gather_command lw_make_gather(const lw_tensor *input, uint32_t axis, const lw_tensor *indices,
                                 const lw_tensor *output) {
    return (lw_gather_command){HEADER(LW_OP_GATHER, 2, 1), .axis = axis, GIVEN(input), GIVEN(indices),
                               GIVEN(output)};
}

lw_resize_command lw_make_resize(uint32_t interpolation, const lw_tensor *input, const lw_tensor *output) {
    return (lw_resize_command){HEADER(LW_OP_RESIZE, 1, 1), .interpolation = interpolation, GIVEN(input),
                               GIVEN(output)};
}

lw_binary_command lw_make_binary(uint32_t function, const lw_tensor *a, const lw_tensor *b,
                                 const lw_tensor *output) {
    return (lw_binary_command){HEADER(LW_OP_BINARY, 2, 1), .function = function, GIVEN(a), GIVEN(b),
                               GIVEN(output)};
}

lw_pool_command lw_make_pool(uint32_t function, const lw_tensor *input, const lw_tensor *output) {
    return (lw_pool_command){HEADER(LW_OP_POOL, 1, 1), .function = function, GIVEN(input), GIVEN(output)};
}

lw_activation_command lw_make_activation(uint32_t function, const lw_tensor *input, const lw_tensor *table,
                                         const lw_tensor *output) {
    return (lw_activation_command){HEADER(LW_OP_ACTIVATION, 2, 1), .function = function, GIVEN(input),
                                   GIVEN(table), GIVEN(output)};
}

lw_power_command lw_make_power(const lw_tensor *input, float exponent, const lw_tensor *output) {
    return (lw_power_command){lw_make_activation(LW_FUNCTION_POW, input, NULL, output), exponent, 0};
}

lw_norm_command lw_make_norm(uint32_t kind, const lw_tensor *input, const lw_tensor *gain, float epsilon,
                             const lw_tensor *output) {
    return (lw_norm_command){
        HEADER(LW_OP_NORM, 5, 2), .kind = kind, .epsilon = epsilon, GIVEN(input), GIVEN(gain), GIVEN(output)};
}

lw_rotary_command lw_make_rotary(uint32_t pairing, const lw_tensor *input, const lw_tensor *cos,
                                 const lw_tensor *sin, const lw_tensor *output) {
    return (lw_rotary_command){
        HEADER(LW_OP_ROTARY, 4, 1), .pairing = pairing, GIVEN(input), GIVEN(cos), GIVEN(sin), GIVEN(output)};
}

lw_gated_command lw_make_gated(uint32_t function, const lw_tensor *gate, const lw_tensor *up,
                               const lw_tensor *output) {
    return (lw_gated_command){HEADER(LW_OP_GATED, 2, 1), .function = function, GIVEN(gate), GIVEN(up),
                              GIVEN(output)};
}

lw_softmax_command lw_make_softmax(const lw_tensor *input, const lw_tensor *output) {
    return (lw_softmax_command){HEADER(LW_OP_SOFTMAX, 1, 1), GIVEN(input), GIVEN(output)};
}

lw_row_command lw_make_row_function(uint32_t function, const lw_tensor *input, const lw_tensor *output) {
    return (lw_row_command){.softmax = lw_make_softmax(input, output), .function = function};
}

lw_reduce_command lw_make_reduce(uint32_t function, const lw_tensor *input, uint32_t axes,
                                 const lw_tensor *output) {
    return (lw_reduce_command){HEADER(LW_OP_REDUCE, 1, 1), .function = function, .axes = axes, GIVEN(input),
                               GIVEN(output)};
}

lw_dynamic_quantize_command lw_make_dynamic_quantize(const lw_tensor *input, const lw_tensor *output) {
    return (lw_dynamic_quantize_command){HEADER(LW_OP_DYNAMIC_QUANTIZE, 1, 1), GIVEN(input), GIVEN(output)};
}

lw_attention_command lw_make_attention(const lw_tensor *query, const lw_tensor *key, const lw_tensor *value,
                                       const lw_tensor *output) {
    return (lw_attention_command){HEADER(LW_OP_ATTENTION, 6, 3), GIVEN(query), GIVEN(key), GIVEN(value),
                                  GIVEN(output)};
}

lw_transposed_conv_command lw_make_transposed_conv(const lw_tensor *input, const lw_tensor *weights,
                                                   const lw_tensor *bias, const lw_tensor *output) {
    lw_transposed_conv_command command = {.conv = lw_make_conv(input, weights, bias, output)};
    command.conv.header.op_type = LW_OP_TRANSPOSED_CONV;
    return command;
}

lw_preproc_command lw_make_preproc(const lw_tensor *input, const lw_tensor *output) {
    const lw_convert_command start = lw_make_convert(input, output);
    lw_preproc_command command = {.header = start.header, .input = start.input, .output = start.output};
    command.header.op_type = LW_OP_PREPROC;
    command.yuv_matrix = LW_YUV_BY_SIZE;
    command.yuv_gray = LW_GRAY_FULL_RANGE;
    return command;
}

void lw_set_frame(lw_preproc_command *command, uint32_t color, int64_t width, int64_t height,
                  const void *const *planes, const int64_t *row_bytes) {
    const unsigned count = color == LW_COLOR_I420 ? 3 : color == LW_COLOR_NV12 ? 2 : 1;
    command->color_in = color;
    memset(command->chroma, 0, sizeof command->chroma);
    for (unsigned i = 0; i < count; i++) {
        const int64_t channels = color <= LW_COLOR_BGR ? 3 : i && color == LW_COLOR_NV12 ? 2 : 1;
        const int64_t sizes[] = {lw_ceil_div(height, i ? 2 : 1), lw_ceil_div(width, i ? 2 : 1), channels};
        const int64_t strides[] = {row_bytes ? row_bytes[i] : lw_product(lw_max(sizes[1], 0), channels),
                                   channels, 1};
        lw_tensor *plane = i ? &command->chroma[i - 1] : &command->input;
        *plane = lw_strided(LW_UINT8, planes ? planes[i] : NULL, 3, sizes, strides);
        lw_set_axes(plane, "HWC");
    }
}
