/* The recipes for gathering and resizing. */
#include "tests/dispatch/fuzz/recipe.h"

void make_gather(recipe *made) {
    lw_gather_command *command = &made->gather;
    shape form = take_shape(made, 1), picks = {0};
    *command = lw_make_gather(NULL, take_below(made->input, form.rank), NULL, NULL);
    made->bytes = sizeof *command;
    const uint32_t dtype = 1 + take_below(made->input, LW_UINT32), axis = command->axis;
    add_input(made, &command->input, dtype, form);
    for (command->batch_axes = take_below(made->input, 2) && axis; picks.rank < command->batch_axes;)
        picks.sizes[picks.rank++] = form.sizes[0];
    form.sizes[axis] = picks.sizes[picks.rank++] = take_size(made);
    command->coordinates = take_parameter(made, 2);
    if (command->coordinates)
        picks.sizes[picks.rank++] = command->coordinates;
    add_small_integers(made, &command->indices, picks);
    add_output(made, &command->output, dtype, form);
}

void make_resize(recipe *made) {
    lw_resize_command *command = &made->resize;
    *command = lw_make_resize(take_below(made->input, 2), NULL, NULL);
    made->bytes = sizeof *command;
    command->align_corners = take_parameter(made, 2);
    command->half_pixel_centers = take_parameter(made, 2);
    const uint32_t dtype = 1 + take_below(made->input, LW_INT32);
    shape form = {4, {0}};
    for (unsigned axis = 0; axis < 4; axis++)
        form.sizes[axis] = take_size(made);
    add_input(made, &command->input, dtype, form);
    form.sizes[1] = take_size(made);
    form.sizes[2] = take_size(made);
    add_output(made, &command->output, dtype, form);
}
