/* The recipes for LSTM and SVDF. */
#include "tests/dispatch/fuzz/recipe.h"

/* Most of these tensors are refused unless their zero point is 0. */
static void add_scale(recipe *made, lw_tensor *tensor) {
    quantize(made, tensor, LW_QUANT_PER_TENSOR, 0);
    if (!take_rarely(made->input, 16))
        tensor->quant = (lw_quant){.scheme = LW_QUANT_PER_TENSOR, .scale = 0x1p-9F};
}

void make_lstm(recipe *made) {
    lw_lstm_command *command = &made->lstm;
    *command = lw_make_lstm(NULL, NULL, NULL, NULL, NULL, NULL, NULL);
    made->bytes = sizeof *command;
    const uint32_t dtype = LW_INT8 + take_below(made->input, 2);
    const int64_t batch = take_size(made), steps = take_size(made), depth = take_size(made),
                  h = take_size(made), gates = (int64_t)(4 * (uint64_t)h);
    add_input(made, &command->input, dtype, (shape){3, {batch, steps, depth}});
    add_input(made, &command->input_weights, LW_INT8, (shape){2, {gates, depth}});
    add_input(made, &command->recurrent_weights, LW_INT8, (shape){2, {gates, h}});
    if (take_below(made->input, 2))
        add_small_integers(made, &command->bias, (shape){1, {gates}});
    add_output(made, &command->output, dtype, (shape){3, {batch, steps, h}});
    add_output(made, &command->hidden, dtype, (shape){2, {batch, h}});
    add_output(made, &command->cell, LW_INT16, (shape){2, {batch, h}});
    lw_tensor *const scaled[] = {&command->input, &command->input_weights, &command->recurrent_weights,
                                 &command->hidden, &command->cell};
    for (size_t i = 0; i < sizeof scaled / sizeof(lw_tensor *); i++)
        add_scale(made, scaled[i]);
    command->cell_clip = (float)take_below(made->input, 4);
}

void make_svdf(recipe *made) {
    lw_svdf_command *command = &made->svdf;
    *command = lw_make_svdf(NULL, NULL, NULL, NULL, NULL);
    made->bytes = sizeof *command;
    const uint32_t dtype = LW_INT8 + take_below(made->input, 2);
    const int64_t batch = take_size(made), units = take_size(made), memory = take_size(made);
    const int64_t filters = (int64_t)((uint64_t)units * (1 + take_below(made->input, 3)));
    add_input(made, &command->features, dtype, (shape){2, {batch, filters}});
    add_input(made, &command->weights, dtype, (shape){2, {filters, memory}});
    if (take_below(made->input, 2))
        add_input(made, &command->bias, LW_INT32, (shape){1, {units}});
    add_output(made, &command->output, LW_INT8, (shape){2, {batch, units}});
    add_output(made, &command->state, dtype, (shape){3, {batch, filters, memory}});
    add_scale(made, &command->weights);
    quantize(made, &command->output, LW_QUANT_PER_TENSOR, 0);
    quantize(made, &command->state, LW_QUANT_PER_TENSOR, 0);
}
