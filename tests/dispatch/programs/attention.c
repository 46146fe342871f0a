/* A program that generates: its caches are persistent, and the past length is an input. */
#include "common.h"

Test(attention, keeps_its_caches_from_run_to_run) {
    lw_builder *builder = lw_new_builder();
    const lw_tensor token =
        ADD(builder, DENSE(LW_FP32, NULL, 1, 1, 1, 8), .name = "token", .kind = LW_TENSOR_INPUT);
    const lw_tensor zeros =
        ADD(builder, DENSE(LW_FP32, (float[16]){0}, 1, 2, 1, 8), .name = "query", .kind = LW_TENSOR_CONSTANT);
    const lw_tensor open = DENSE(LW_FP32, NULL, LW_ANY_SIZE, LW_ANY_SIZE, LW_ANY_SIZE, LW_ANY_SIZE);
    const lw_tensor cache = DENSE(LW_FP16, NULL, 1, 1, 4, 8);
    const lw_tensor mean = ADD(builder, open, .name = "mean", .kind = LW_TENSOR_OUTPUT);
    lw_attention_command command = lw_make_attention(&zeros, &token, &token, &mean);
    command.past_lengths = ADD(builder, DENSE(LW_INT32, NULL, 1), .name = "past", .kind = LW_TENSOR_INPUT);
    command.key_cache = ADD(builder, cache, .name = "keys", .kind = LW_TENSOR_PERSISTENT);
    command.value_cache = ADD(builder, cache, .name = "values", .kind = LW_TENSOR_PERSISTENT);
    command.causal = 1;
    APPEND(builder, command);
    loaded made = finish(builder);
    const float *means = data_of(&made, "mean");
    lw_schedule *schedule;
    must(lw_schedule_program(NULL, &made.program, &schedule, &said));
    /* Both ways of running take turns on the same caches. */
    for (int32_t past = 0; past <= 4; past++) {
        memcpy(data_of(&made, "past"), &past, sizeof past);
        memcpy(data_of(&made, "token"), (float[8]){[7] = (float)past}, sizeof(float[8]));
        const lw_status status = past % 2 ? run_scheduled(NULL, &made.program, schedule)
                                          : lw_run_program(NULL, &made.program, &said);
        if (past == 4)
            EXPECT_FAILURE(status, said, LW_INVALID, "leaves no room");
        else
            cr_expect(status == LW_OK && means[15] == (float)past / 2, "the mean is %g", (double)means[15]);
    }
    lw_free_schedule(schedule);
    unload(&made);
}
