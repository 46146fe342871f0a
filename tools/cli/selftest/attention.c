/* The self-test's attention: a prompt, a token after it, and masked queries with a window. */
#include "trial.h"

static lw_attention_command draw_command(trial *now, int64_t queries, int64_t keys) {
    const lw_tensor query = DRAW_EIGHTHS(now, 1, 4, queries, 24), key = DRAW_EIGHTHS(now, 1, 2, keys, 24);
    const lw_tensor value = DRAW_EIGHTHS(now, 1, 2, keys, 21), output = DRAW_EIGHTHS(now, 1, 4, queries, 21);
    lw_attention_command command = lw_make_attention(&query, &key, &value, &output);
    command.scale = draw_scale(now, -16);
    return command;
}

void test_attention(trial *now) {
    static const uint32_t dtypes[] = {LW_FP32, LW_FP16, LW_BF16};
    for (size_t i = 0; i < COUNT_OF(dtypes); i++) {
        const lw_tensor keys = DRAW_TENSOR(now, dtypes[i], 1, 2, 40, 24);
        const lw_tensor values = DRAW_TENSOR(now, dtypes[i], 1, 2, 40, 21);
        for (uint32_t past = 0; past <= 19; past += 19) {
            lw_attention_command command = draw_command(now, past ? 1 : 19, past ? 1 : 19);
            command.key_cache = keys;
            command.value_cache = values;
            command.past_length = past;
            command.causal = 1;
            run_and_hash(now, &command, sizeof command, &command.output);
        }
    }
    lw_attention_command command = draw_command(now, 9, 70);
    command.mask = DRAW_EIGHTHS(now, 9, 70);
    command.past_length = 40;
    command.window = 27;
    run_and_hash(now, &command, sizeof command, &command.output);
}
