/* LSTM and SVDF. */
#include "call.h"

static lw_tensor read_state(call *self, const char *name, object array, object quant) {
    lw_tensor state = read_writable_array(self, name, array);
    apply_quant(self, name, &state, quant);
    return state;
}

FUNCTION(lstm, input, input_weights, recurrent_weights, bias, hidden, cell, quants, cell_clip, out) {
    object quants[5];
    if (!PyArg_UnpackTuple(given->quants, "quants", 5, 5, quants, quants + 1, quants + 2, quants + 3,
                           quants + 4))
        return NULL;
    lw_lstm_command command = lw_make_lstm(NULL, NULL, NULL, NULL, NULL, NULL, NULL);
    command.input = read_operand(self, "input", given->input, quants[0]);
    command.input_weights = read_operand(self, "input_weights", given->input_weights, quants[1]);
    command.recurrent_weights = read_operand(self, "recurrent_weights", given->recurrent_weights, quants[2]);
    command.bias = read_optional_array(self, "bias", given->bias);
    command.hidden = read_state(self, "hidden", given->hidden, quants[3]);
    command.cell = read_state(self, "cell", given->cell, quants[4]);
    command.cell_clip = (float)read_real("cell_clip", given->cell_clip);
    const int64_t *sizes = command.input.logical.sizes;
    const output result = read_output(self, given->out, Py_None, given->input, command.input.dtype, 3,
                                      (int64_t[]){sizes[0], sizes[1], command.hidden.logical.sizes[1]});
    command.output = result.tensor;
    execute(&command, sizeof command);
    return result.array;
}

FUNCTION(svdf, features, weights, bias, state, rank, weights_quant, state_quant, output_quant, out) {
    lw_svdf_command command = lw_make_svdf(NULL, NULL, NULL, NULL, NULL);
    command.features = read_array(self, "features", given->features);
    command.weights = read_operand(self, "weights", given->weights, given->weights_quant);
    command.bias = read_optional_array(self, "bias", given->bias);
    command.state = read_state(self, "state", given->state, given->state_quant);
    const int64_t *sizes = command.state.logical.sizes,
                  rank = read_integer("rank", given->rank, 1, INT32_MAX);
    if (failed() || sizes[1] % rank)
        return refuse(PyExc_ValueError, "rank is %lld, but must divide the %lld filters", (long long)rank,
                      (long long)sizes[1]);
    const output result = read_output(self, given->out, Py_None, given->features, LW_INT8, 2,
                                      (int64_t[]){sizes[0], sizes[1] / rank});
    command.output = result.tensor;
    apply_quant(self, "output", &command.output, given->output_quant);
    execute(&command, sizeof command);
    return result.array;
}
