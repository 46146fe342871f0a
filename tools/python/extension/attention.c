/* Attention. */
#include "call.h"

FUNCTION(attention, query, key, value, mask, past_length, past_lengths, key_lengths, key_cache, value_cache,
         scale, causal, window, dtype, out) {
    lw_attention_command command = lw_make_attention(NULL, NULL, NULL, NULL);
    command.query = read_array(self, "query", given->query);
    command.key = read_array(self, "key", given->key);
    command.value = read_array(self, "value", given->value);
    command.mask = read_optional_array(self, "mask", given->mask);
    command.past_lengths = read_optional_array(self, "past", given->past_lengths);
    command.key_lengths = read_optional_array(self, "key_lengths", given->key_lengths);
    if (given->key_cache != Py_None || given->value_cache != Py_None) {
        command.key_cache = read_writable_array(self, "the key cache", given->key_cache);
        command.value_cache = read_writable_array(self, "the value cache", given->value_cache);
    }
    command.past_length = (uint32_t)read_integer("past", given->past_length, 0, UINT32_MAX);
    command.causal = read_flag(given->causal);
    if (given->window != Py_None)
        command.window = (uint32_t)read_integer("window", given->window, 1, UINT32_MAX);
    if (given->scale != Py_None) {
        command.scale = (float)read_real("scale", given->scale);
        if (command.scale == 0) /* The library would take it for the default. */
            refuse(PyExc_ValueError, "scale is %R, but must not be zero", given->scale);
    }

    const lw_strided_view *rows = &command.query.logical;
    const int64_t sizes[] = {rows->sizes[0], rows->sizes[1], rows->sizes[2], command.value.logical.sizes[3]};
    const output result =
        read_output(self, given->out, given->dtype, given->query, command.query.dtype, 4, sizes);
    command.output = result.tensor;
    execute(&command, sizeof command);
    return result.array;
}
