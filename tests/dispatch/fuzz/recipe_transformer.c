/* The recipes for the norms, rotary embedding and the gate. */
#include "tests/dispatch/fuzz/recipe.h"

void make_norm(recipe *made) {
    lw_norm_command *command = &made->norm;
    *command = lw_make_norm(take_below(made->input, 2), NULL, NULL, 0, NULL);
    made->bytes = sizeof *command;
    command->epsilon = take_scale(made);
    const shape form = take_shape(made, 1);
    add_input(made, &command->input, LW_FP32, form);
    if (take_below(made->input, 2))
        add_input(made, &command->residual, LW_FP32, form);
    lw_tensor *const vectors[] = {&command->bias, &command->gain, &command->beta};
    for (size_t i = 0; i < LENGTH(vectors); i++)
        if (take_below(made->input, 2))
            add_input(made, vectors[i], LW_FP32, (shape){1, {form.sizes[form.rank - 1]}});
    add_output_like(made, &command->output, LW_FP32, &command->input);
    if (take_below(made->input, 2))
        add_output_like(made, &command->sum, LW_FP32,
                        command->residual.dtype ? &command->residual : &command->input);
}

void make_rotary(recipe *made) {
    source *input = made->input;
    lw_rotary_command *command = &made->rotary;
    *command = lw_make_rotary(take_below(input, 2), NULL, NULL, NULL, NULL);
    made->bytes = sizeof *command;
    shape form = take_shape(made, 2);
    form.rank = form.rank < 4 ? form.rank : 4;
    const int64_t tokens = form.sizes[form.rank - 2];
    command->offset = take_parameter(made, 3);
    shape table = {2, {(int64_t)((uint64_t)tokens + take_parameter(made, 12))}};
    table.sizes[1] = form.sizes[form.rank - 1] / (2 + take_rarely(input, 3));
    add_input(made, &command->input, LW_FP32, form);
    add_input(made, &command->cos, LW_FP32, table);
    add_input(made, &command->sin, LW_FP32, table);
    const shape lists[] = {{0, {0}}, {1, {tokens}}, {2, {form.rank == 4 ? form.sizes[0] : 1, tokens}}};
    if (take_below(input, 2))
        add_small_integers(made, &command->positions, lists[take_below(input, 3)]);
    add_output_like(made, &command->output, LW_FP32, &command->input);
}

void make_gated(recipe *made) {
    lw_gated_command *command = &made->gated;
    *command = lw_make_gated(1 + take_below(made->input, LW_FUNCTION_GELU_TANH), NULL, NULL, NULL);
    made->bytes = sizeof *command;
    const shape form = take_shape(made, 0);
    add_input(made, &command->gate, LW_FP32, form);
    add_input(made, &command->up, LW_FP32, form);
    add_output_like(made, &command->output, LW_FP32,
                    take_below(made->input, 2) ? &command->gate : &command->up);
}
