/* Norms, rotary embedding, the gate and powers. */
#include "call.h"

static output floats_like(call *self, const lw_tensor *input, object like, object out) {
    return read_output(self, out, Py_None, like, LW_FP32, input->logical.rank, input->logical.sizes);
}

FUNCTION(norm, centres, input, gain, beta, epsilon, residual, bias, sum_out, out) {
    const lw_tensor input = read_array(self, "input", given->input);
    const output result = floats_like(self, &input, given->input, given->out);
    const uint32_t kind = read_flag(given->centres) ? LW_NORM_LAYER : LW_NORM_RMS;
    lw_norm_command command =
        lw_make_norm(kind, &input, NULL, (float)read_real("epsilon", given->epsilon), &result.tensor);
    command.gain = read_optional_array(self, "gain", given->gain);
    command.beta = read_optional_array(self, "beta", given->beta);
    command.residual = read_optional_array(self, "residual", given->residual);
    command.bias = read_optional_array(self, "bias", given->bias);
    if (given->sum_out != Py_None)
        command.sum = read_writable_array(self, "sum_out", given->sum_out);
    execute(&command, sizeof command);
    return result.array;
}

FUNCTION(rotary, input, cos, sin, pairing, first, positions, out) {
    static const char *const pairings[] = {
        [LW_ROTARY_HALVES] = "halves", [LW_ROTARY_INTERLEAVED] = "interleaved"};
    const lw_tensor input = read_array(self, "input", given->input);
    const lw_tensor cos = read_array(self, "cos", given->cos);
    const lw_tensor sin = read_array(self, "sin", given->sin);
    const output result = floats_like(self, &input, given->input, given->out);
    const uint32_t pairing = read_choice("pairing", given->pairing, pairings, COUNT_OF(pairings));
    lw_rotary_command command = lw_make_rotary(pairing, &input, &cos, &sin, &result.tensor);
    command.offset = (uint32_t)read_integer("positions", given->first, 0, UINT32_MAX);
    command.positions = read_optional_array(self, "positions", given->positions);
    execute(&command, sizeof command);
    return result.array;
}

FUNCTION(gated, gate, up, function, out) {
    const lw_tensor gate = read_array(self, "gate", given->gate);
    const lw_tensor up = read_array(self, "up", given->up);
    const output result = floats_like(self, &gate, given->gate, given->out);
    const lw_gated_command command =
        lw_make_gated(read_function("function", given->function), &gate, &up, &result.tensor);
    execute(&command, sizeof command);
    return result.array;
}

FUNCTION(power, input, exponent, out) {
    const lw_tensor input = read_array(self, "input", given->input);
    if (!failed() && input.dtype != LW_FP32)
        return refuse(PyExc_TypeError, "input has dtype %s, but must be float32", lw_dtype_name(input.dtype));
    const output result = floats_like(self, &input, given->input, given->out);
    const lw_power_command command =
        lw_make_power(&input, (float)read_real("exponent", given->exponent), &result.tensor);
    execute(&command, sizeof command);
    return result.array;
}
