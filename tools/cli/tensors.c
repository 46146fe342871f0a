/* Library calls that end the program if they fail. */
#include "cli.h"

lw_tensor_facts facts_of(const lw_tensor *tensor) {
    lw_tensor_facts facts;
    check(lw_query_tensor(tensor, &facts, &last_error), NULL);
    return facts;
}

const char *tensor_text(const lw_tensor *tensor) {
    static char text[1024];
    static lw_error error;
    return lw_format_tensor(tensor, text, sizeof text, &error) == LW_OK ? text : error.message;
}

void convert_tensor(const lw_context *context, const lw_tensor *input, const lw_tensor *output,
                    uint32_t round_mode) {
    lw_convert_command command = lw_make_convert(input, output);
    command.round_mode = round_mode;
    check(lw_execute(context, &command, sizeof command, &last_error), NULL);
}

void *data_of(const lw_tensor *tensor) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the ABI carries integers
    return (void *)(uintptr_t)tensor->storage.addr;
}
