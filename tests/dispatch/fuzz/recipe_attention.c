/* The recipe for attention. */
#include "tests/dispatch/fuzz/recipe.h"

static uint32_t take_element_dtype(recipe *made) {
    return (uint32_t)TAKE_ONE(made->input, LW_FP32, LW_FP32, LW_FP16, LW_BF16);
}

void make_attention(recipe *made) {
    source *input = made->input;
    lw_attention_command *command = &made->attention;
    *command = lw_make_attention(NULL, NULL, NULL, NULL);
    made->bytes = sizeof *command;
    shape query = take_shape(made, 4), key = query;
    query.rank = key.rank = 4;
    query.sizes[1] = (int64_t)((uint64_t)key.sizes[1] * (1 + take_parameter(made, 3)));
    key.sizes[2] = take_below(input, 2) ? take_size(made) : key.sizes[2];
    shape value = key, output = query, mask = query;
    output.sizes[3] = value.sizes[3] = take_size(made);
    add_input(made, &command->query, take_element_dtype(made), query);
    add_input(made, &command->key, take_element_dtype(made), key);
    add_input(made, &command->value, take_element_dtype(made), value);
    if (take_below(input, 2)) {
        value.sizes[2] = key.sizes[2] = (int64_t)((uint64_t)key.sizes[2] + take_parameter(made, 40));
        add_output(made, &command->key_cache, take_element_dtype(made), key);
        add_output(made, &command->value_cache, take_element_dtype(made), value);
    }
    if (take_rarely(input, 3)) {
        mask.sizes[3] = key.sizes[2];
        mask.sizes[take_below(input, 5)] = 1;
        add_input(made, &command->mask, take_below(input, 2) ? LW_UINT8 : take_element_dtype(made), mask);
    }
    if (take_rarely(input, 3))
        add_small_integers(made, &command->past_lengths, (shape){take_below(input, 2), {query.sizes[0]}});
    else
        command->past_length = take_parameter(made, 20);
    if (take_rarely(input, 4))
        add_small_integers(made, &command->key_lengths, (shape){take_below(input, 2), {query.sizes[0]}});
    add_output(made, &command->output, take_element_dtype(made), output);
    command->scale = take_rarely(input, 3) ? take_scale(made) : 0;
    command->causal = take_below(input, 2);
    command->window = take_rarely(input, 3) ? take_parameter(made, 40) : 0;
}
