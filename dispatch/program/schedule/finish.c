/* lw_finish_schedule: prepares the commands, and turns the buffers' lifetimes into offsets in the arena. */
#include "abi/base/checked.h"
#include "dispatch/program/blame.h"
#include "dispatch/program/schedule/schedule.h"

#include <stdlib.h>

static lw_status prepare_commands(const lw_context *context, lw_schedule *schedule, lw_error *error) {
    for (uint32_t i = 0; i < schedule->instruction_count; i++) {
        lw_scheduled *instruction = lw_instruction_at(schedule, i);
        if (instruction->block_bytes && !instruction->prepared) {
            const lw_status status =
                lw_prepare_instruction(context, instruction, lw_block_of(schedule, instruction),
                                       instruction->block_bytes, instruction->function ? NULL : error);
            LW_TRY(instruction->function ? LW_OK : lw_blame_command(status, i, error));
        }
        if (instruction->prepared && schedule->regions[LW_FILE_REGION].bytes)
            lw_plan_unchecked(schedule, instruction);
        if (instruction->info.command.scratch_bytes > schedule->kernel_scratch_bytes)
            schedule->kernel_scratch_bytes = instruction->info.command.scratch_bytes;
    }
    return LW_OK;
}

/* Instruction i runs at time i. Gives the number of buffers that the arena must hold. */
static uint32_t find_lifetimes(lw_schedule *schedule, lw_buffer *planned) {
    uint32_t count = 0;
    for (uint32_t time = 0; time < schedule->instruction_count; time++) {
        const lw_scheduled *instruction = lw_instruction_at(schedule, time);
        const uint32_t *uses = lw_uses_of(schedule, instruction);
        for (const uint32_t *use = uses; use < uses + instruction->use_count; use++) {
            if (!lw_is_in_arena(schedule, *use))
                continue;
            lw_scheduled_buffer *buffer = &schedule->buffers[*use];
            if (!buffer->planned) {
                planned[count] =
                    (lw_buffer){.lower = time, .size = buffer->bytes, .alignment = LW_SLOT_ALIGNMENT};
                buffer->planned = ++count;
            }
            planned[buffer->planned - 1].upper = time + 1;
        }
    }
    return count;
}

/* A fused sum takes the place of a residual that nothing reads again, which keeps it in the cache. */
static void reuse_residuals(const lw_schedule *schedule, lw_buffer *planned) {
    for (uint32_t time = 0; time < schedule->instruction_count; time++) {
        const lw_scheduled *instruction = lw_instruction_at(schedule, time);
        const uint32_t residual = lw_overwritable_residual(schedule, instruction);
        if (!lw_is_in_arena(schedule, residual))
            continue;
        const lw_gemm_command *layer = lw_block_of(schedule, instruction);
        const uint32_t from = schedule->buffers[residual].planned,
                       to = schedule->buffers[lw_buffer_of(schedule, instruction, &layer->output)].planned;
        if (to && to != from && planned[from - 1].upper == time + 1 && planned[to - 1].lower == time &&
            planned[from - 1].size == planned[to - 1].size)
            planned[to - 1].alias_of = from;
    }
}

static lw_status place_buffers(lw_schedule *schedule, const lw_report *report) {
    size_t most = 0;
    for (uint32_t i = schedule->callers_buffers; i < schedule->buffer_count; i++)
        most += schedule->buffers[i].users > 0;
    if (!most)
        return LW_OK;
    lw_buffer *planned = calloc(most, sizeof *planned);
    if (!planned)
        return LW_OUT_OF_MEMORY(report);
    const uint32_t count = find_lifetimes(schedule, planned);
    reuse_residuals(schedule, planned);
    const lw_status status =
        lw_plan_in_linear_time(planned, count, schedule->instruction_count, &schedule->arena_bytes, report);
    for (uint32_t i = 0; i < schedule->buffer_count; i++)
        if (schedule->buffers[i].planned)
            schedule->buffers[i].offset = planned[schedule->buffers[i].planned - 1].offset;
    free(planned);
    return status;
}

lw_status lw_finish_schedule(const lw_context *context, lw_schedule *schedule, lw_error *error) {
    const lw_report report = {error, "schedule"};
    lw_context own;
    LW_TRY(lw_check_schedule(schedule, LW_SCHEDULE_OPEN, &report));
    LW_TRY(lw_schedule_context(schedule, context, &own, &report));
    lw_fuse_schedule(&own, schedule);
    LW_TRY(lw_check_schedule(schedule, LW_SCHEDULE_OPEN, &report));
    schedule->state = LW_SCHEDULE_FAILED;
    LW_TRY(prepare_commands(&own, schedule, error));
    LW_TRY(place_buffers(schedule, &report));
    free(schedule->blocks.data);
    schedule->blocks = (lw_bytes){0};
    schedule->state = LW_SCHEDULE_FINISHED;
    return LW_OK;
}
