/* The sections for the float functions, the norms, rotary embedding and the gate. */
#include "trial.h"

/* Of both signs, and of every magnitude from 2^-8 to 2^8. */
static lw_tensor draw_arguments(trial *now, bool with_negatives) {
    enum { ROWS = 9, COLUMNS = 77 };
    float *values = take_memory(now, sizeof(float[ROWS][COLUMNS]));
    for (int i = 0; i < ROWS * COLUMNS; i++)
        values[i] = draw_scale(now, i % 16 - 8) * (with_negatives && i % 3 == 0 ? -1.0F : 1.0F);
    return lw_matrix(LW_FP32, values, ROWS, COLUMNS);
}

/* Each function of floats, and of bytes; then the softmax. */
void test_float_functions(trial *now) {
    const lw_tensor input = draw_arguments(now, true), output = DRAW_TENSOR(now, LW_FP32, 9, 77);
    lw_tensor bytes = DRAW_TENSOR(now, LW_INT8, 300), mapped = DRAW_TENSOR(now, LW_UINT8, 300);
    draw_quantization(now, &bytes, -5);
    draw_quantization(now, &mapped, -7);
    for (uint32_t function = LW_FUNCTION_SIGMOID; function <= LW_FUNCTION_GELU_TANH; function++) {
        lw_activation_command command = lw_make_activation(function, &input, NULL, &output);
        run_and_hash(now, &command, sizeof command, &output);
        command = lw_make_activation(function, &bytes, NULL, &mapped);
        run_and_hash(now, &command, sizeof command, &mapped);
    }
    lw_softmax_command softmax = lw_make_softmax(&input, &output);
    run_and_hash(now, &softmax, sizeof softmax, &output);
    softmax.beta = 0.03F;
    run_and_hash(now, &softmax, sizeof softmax, &output);
}

bool has_sleef(void) {
    const lw_tensor tensor = lw_vector(LW_FP32, NULL, 1);
    const lw_power_command command = lw_make_power(&tensor, 2, &tensor);
    return lw_query(NULL, &command, sizeof command, NULL, NULL) != LW_UNSUPPORTED;
}

void test_sleef_functions(trial *now) {
    const lw_tensor input = draw_arguments(now, false), output = DRAW_TENSOR(now, LW_FP32, 9, 77);
    for (uint32_t function = LW_FUNCTION_SIN; function <= LW_FUNCTION_LOG; function++) {
        const lw_activation_command command = lw_make_activation(function, &input, NULL, &output);
        run_and_hash(now, &command, sizeof command, &output);
    }
    const lw_power_command power = lw_make_power(&input, -1.7F, &output);
    run_and_hash(now, &power, sizeof power, &output);
}

void test_norms(trial *now) {
    const lw_tensor input = draw_arguments(now, true), output = DRAW_TENSOR(now, LW_FP32, 9, 77);
    const lw_tensor gain = DRAW_EIGHTHS(now, 77);
    for (uint32_t kind = LW_NORM_RMS; kind <= LW_NORM_LAYER; kind++) {
        lw_norm_command command = lw_make_norm(kind, &input, &gain, 1e-5F, &output);
        run_and_hash(now, &command, sizeof command, &output);
        command.residual = DRAW_EIGHTHS(now, 9, 77);
        command.bias = DRAW_EIGHTHS(now, 77);
        command.beta = DRAW_EIGHTHS(now, 77);
        command.sum = DRAW_TENSOR(now, LW_FP32, 9, 77);
        run_and_hash(now, &command, sizeof command, &output);
        run_and_hash(now, &command, sizeof command, &command.sum);
    }
}

void test_rotary_and_gate(trial *now) {
    const lw_tensor input = draw_arguments(now, true), output = DRAW_TENSOR(now, LW_FP32, 9, 77);
    const lw_tensor cos = DRAW_EIGHTHS(now, 11, 37);
    const lw_tensor sin = DRAW_EIGHTHS(now, 11, 37);
    for (uint32_t pairing = LW_ROTARY_HALVES; pairing <= LW_ROTARY_INTERLEAVED; pairing++) {
        lw_rotary_command command = lw_make_rotary(pairing, &input, &cos, &sin, &output);
        command.offset = 2;
        run_and_hash(now, &command, sizeof command, &output);
    }
    const lw_tensor up = DRAW_EIGHTHS(now, 9, 77);
    const lw_gated_command gated = lw_make_gated(LW_FUNCTION_SILU, &input, &up, &output);
    run_and_hash(now, &gated, sizeof gated, &output);
}
