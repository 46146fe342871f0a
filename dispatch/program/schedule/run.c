/* A finished schedule: what it holds, and one run of it. */
#include "abi/base/checked.h"
#include "dispatch/program/blame.h"
#include "dispatch/program/schedule/schedule.h"

#include <stdlib.h>

/* The arena starts at the first aligned byte of the scratch, and the kernels' part follows it. */
static uint64_t scratch_bytes(const lw_schedule *schedule) {
    return LW_SLOT_ALIGNMENT - 1 + schedule->arena_bytes + schedule->kernel_scratch_bytes;
}

lw_status lw_query_schedule(const lw_schedule *schedule, lw_schedule_info *info, lw_error *error) {
    const lw_report report = {error, "schedule"};
    LW_TRY(lw_check_schedule(schedule, LW_SCHEDULE_FINISHED, &report));
    LW_REQUIRE(info, &report);
    *info =
        (lw_schedule_info){scratch_bytes(schedule), schedule->arena_bytes, schedule->instruction_count, {0}};
    return LW_OK;
}

lw_status lw_query_instruction(const lw_schedule *schedule, uint32_t index, lw_instruction_info *info,
                               lw_error *error) {
    const lw_report report = {error, "schedule"};
    LW_TRY(lw_check_schedule(schedule, LW_SCHEDULE_FINISHED, &report));
    LW_REQUIRE(info, &report);
    if (index >= schedule->instruction_count)
        return LW_REFUSE(&report, "index is %u, but it has %u instructions", (unsigned)index,
                         (unsigned)schedule->instruction_count);
    *info = lw_instruction_at(schedule, index)->info;
    return LW_OK;
}

static lw_status run_instruction(const lw_scheduled *instruction, lw_instruction_call *call) {
    call->prepared = instruction->prepared;
    if (call->prepared && (!instruction->function || instruction->is_fallback)) {
        const lw_status status = lw_run_prepared(call->context, call->prepared, call->buffers,
                                                 instruction->use_count, call->error);
        if (status == LW_OK || !instruction->function)
            return lw_blame_command(status, call->index, call->error);
        call->prepared = NULL;
    }
    return instruction->function ? instruction->function(call) : LW_OK;
}

static lw_status run_in(uint8_t *scratch, lw_context *context, const lw_schedule *schedule,
                        void *const *callers, void *user, lw_error *error) {
    uint8_t *arena = scratch + -(uintptr_t)scratch % LW_SLOT_ALIGNMENT;
    void *buffers[LW_MAX_INSTRUCTION_BUFFERS];
    const bool skips_checks = lw_allows_unchecked(schedule, callers, scratch, scratch_bytes(schedule));
    context->scratch = arena + schedule->arena_bytes;
    context->scratch_bytes = (size_t)schedule->kernel_scratch_bytes;
    for (uint32_t index = 0; index < schedule->instruction_count; index++) {
        const lw_scheduled *instruction = lw_instruction_at(schedule, index);
        const uint32_t *uses = lw_uses_of(schedule, instruction);
        for (uint32_t i = 0; i < instruction->use_count; i++)
            buffers[i] = lw_is_in_arena(schedule, uses[i]) ? arena + schedule->buffers[uses[i]].offset
                         : uses[i] == LW_NO_INDEX          ? NULL
                                                           : callers[uses[i]];
        lw_instruction_call call = {context, NULL, buffers, index, user, error};
        if (schedule->watcher)
            LW_TRY(schedule->watcher(&call));
        if (skips_checks && instruction->unchecked.to.bytes)
            lw_run_unchecked(instruction, buffers, context->scratch);
        else
            LW_TRY(run_instruction(instruction, &call));
    }
    return LW_OK;
}

lw_status lw_run_schedule(const lw_context *context, const lw_schedule *schedule, void *const *buffers,
                          size_t buffer_count, void *user, lw_error *error) {
    const lw_report report = {error, "schedule"};
    lw_context own;
    LW_TRY(lw_check_schedule(schedule, LW_SCHEDULE_FINISHED, &report));
    LW_TRY(lw_schedule_context(schedule, context, &own, &report));
    if (buffer_count != schedule->callers_buffers)
        return LW_REFUSE(&report, "buffer_count is %zu, but %u buffers are the caller's", buffer_count,
                         (unsigned)schedule->callers_buffers);
    for (uint32_t i = 0; i < buffer_count; i++)
        if (!buffers || (!buffers[i] && schedule->buffers[i].bytes && schedule->buffers[i].users))
            return LW_REFUSE(&report, "buffers or buffers[%u] is NULL", (unsigned)i);
    const uint64_t needed = scratch_bytes(schedule);
    if (own.scratch && own.scratch_bytes < needed)
        return LW_FAIL(&report, LW_NO_MEMORY, "context.scratch_bytes is %zu, but %llu are needed",
                       own.scratch_bytes, (unsigned long long)needed);
    if (own.scratch)
        return run_in(own.scratch, &own, schedule, buffers, user, error);
    uint8_t *scratch = needed < SIZE_MAX ? malloc((size_t)needed) : NULL;
    if (!scratch)
        return LW_OUT_OF_MEMORY(&report);
    const lw_status status = run_in(scratch, &own, schedule, buffers, user, error);
    free(scratch);
    return status;
}
