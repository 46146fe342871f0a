/* A schedule's life, and the checks of what is added to it. */
#include "dispatch/program/schedule/schedule.h"

#include "dispatch/execute.h"
#include "dispatch/program/blame.h"

#include <stdlib.h>

lw_schedule *lw_new_schedule(const uint64_t *buffer_bytes, uint32_t buffer_count, uint32_t callers_buffers) {
    const uint64_t bytes = sizeof(lw_schedule) + (uint64_t)buffer_count * sizeof(lw_scheduled_buffer);
    if (bytes != (size_t)bytes || callers_buffers > buffer_count || (buffer_count && !buffer_bytes))
        return NULL;
    lw_schedule *schedule = malloc((size_t)bytes);
    if (!schedule)
        return NULL;
    *schedule = (lw_schedule){.buffer_count = buffer_count, .callers_buffers = callers_buffers};
    for (uint32_t i = 0; i < buffer_count; i++)
        schedule->buffers[i] = (lw_scheduled_buffer){.bytes = buffer_bytes[i]};
    return schedule;
}

void lw_free_schedule(lw_schedule *schedule) {
    if (!schedule)
        return;
    for (uint32_t i = 0; i < schedule->instruction_count; i++)
        free(lw_instruction_at(schedule, i)->prepared);
    free(schedule->instructions.data);
    free(schedule->uses.data);
    lw_free_aligned(schedule->regions[LW_PACKED_REGION].local);
    free(schedule->blocks.data);
    free(schedule);
}

lw_status lw_check_schedule(const lw_schedule *schedule, lw_schedule_state wanted, const lw_report *report) {
    static const char states[][24] = {"is not finished", "failed to be finished", "is already finished"};
    if (!schedule)
        return LW_FAIL(report, LW_NO_MEMORY,
                       "schedule is NULL, as lw_new_schedule gives without memory or for too few buffers");
    if (schedule->instructions.failed || schedule->uses.failed || schedule->blocks.failed)
        return LW_OUT_OF_MEMORY(report);
    return schedule->state == wanted ? LW_OK : LW_REFUSE(report, "the schedule %s", states[schedule->state]);
}

lw_status lw_schedule_context(const lw_schedule *schedule, const lw_context *given, lw_context *context,
                              const lw_report *report) {
    LW_TRY(lw_read_context(given, context, report));
    context->struct_size = sizeof *context;
    if (schedule->regions[LW_FILE_REGION].bytes) {
        context->regions = schedule->regions;
        context->region_count = schedule->regions[LW_PACKED_REGION].bytes ? 2 : 1;
    }
    return LW_OK;
}

static lw_status check_list(const lw_schedule *schedule, const lw_instruction *given,
                            const lw_report *report) {
    if (given->flags > LW_INSTRUCTION_FALLBACK || !lw_all_zero(given->reserved, sizeof given->reserved))
        return LW_REFUSE(report, "flags has unknown bits, or reserved is not zero");
    if (given->buffer_count > LW_MAX_INSTRUCTION_BUFFERS)
        return LW_CANNOT(report, "buffer_count is %u, past the limit of 64", (unsigned)given->buffer_count);
    if (given->buffer_count && !given->buffers)
        return LW_REFUSE(report, "buffers is NULL");
    for (uint32_t i = 0; i < given->buffer_count; i++)
        if (given->buffers[i] >= schedule->buffer_count && given->buffers[i] != LW_NO_INDEX)
            return LW_REFUSE(report, "buffers[%u] is %u, but the schedule has %u buffers", (unsigned)i,
                             (unsigned)given->buffers[i], (unsigned)schedule->buffer_count);
    return LW_OK;
}

/* Holds a tensor's elements and arrays within the buffers that they name, and notes those of an output. */
static lw_status check_tensor(const lw_schedule *schedule, const lw_instruction *given, const lw_slot *slot,
                              const lw_tensor *tensor, uint64_t *written, const lw_report *report) {
    static const char fields[][24] = {"storage.addr", "quant.scale_addr", "quant.zero_point_addr"};
    const uint64_t addresses[] = {tensor->storage.addr, tensor->quant.scale_addr,
                                  tensor->quant.zero_point_addr};
    for (unsigned i = 0; i < 3; i++) {
        const uint32_t use = lw_use_at(addresses[i]);
        if (use == LW_NO_INDEX)
            continue;
        if (use >= given->buffer_count || given->buffers[use] == LW_NO_INDEX)
            return LW_REFUSE(report, "%s.%s is in LW_BUFFER(%u), but the instruction lists no such buffer",
                             lw_role_of(slot).text, fields[i], (unsigned)use);
        const uint64_t offset = addresses[i] - LW_BUFFER(use),
                       bytes = i ? (uint64_t)tensor->quant.param_count * 4 : tensor->storage.nbytes,
                       room = schedule->buffers[given->buffers[use]].bytes;
        if (bytes > room || offset > room - bytes)
            return LW_REFUSE(report, "%s.%s has %llu bytes at offset %llu, but buffer %u has only %llu",
                             lw_role_of(slot).text, fields[i], (unsigned long long)bytes,
                             (unsigned long long)offset, (unsigned)given->buffers[use],
                             (unsigned long long)room);
        *written |= (uint64_t)((slot->flags & LW_FIELD_WRITTEN) != 0) << use;
    }
    return LW_OK;
}

static lw_status copy_command(lw_schedule *schedule, const lw_instruction *given, lw_scheduled *added,
                              const lw_report *report) {
    lw_header header;
    if (given->command_bytes < sizeof header || given->command_bytes > UINT16_MAX)
        return LW_REFUSE(report, "command_bytes is %zu, but must be from 24 to 65535", given->command_bytes);
    memcpy(&header, given->command, sizeof header);
    const lw_operation *operation = lw_find_operation(header.op_type);
    if (!operation)
        return LW_CANNOT(report, "header.op_type is %u, which programs do not know", header.op_type);
    added->block = (uint32_t)lw_append(&schedule->blocks, given->command, given->command_bytes, 8);
    added->block_bytes = (uint32_t)given->command_bytes;
    if (given->command_bytes < operation->bytes)
        lw_append(&schedule->blocks, NULL, operation->bytes - given->command_bytes, 1);
    if (schedule->blocks.failed)
        return LW_OUT_OF_MEMORY(report);
    const uint8_t *block = lw_block_of(schedule, added);
    lw_slot slots[LW_MAX_SLOTS];
    for (uint32_t i = 0, count = lw_list_slots(operation, &header, slots); i < count; i++) {
        const lw_tensor *tensor = (const lw_tensor *)(block + slots[i].offset);
        if (!slots[i].is_idle && tensor->dtype != LW_ABSENT)
            LW_TRY(check_tensor(schedule, given, &slots[i], tensor, &added->written, report));
    }
    return LW_OK;
}

static lw_status add(lw_schedule *schedule, const lw_instruction *given, const lw_report *report) {
    lw_scheduled added = {.function = given->function,
                          .written = given->written,
                          .first_use = (uint32_t)(schedule->uses.size / sizeof(uint32_t)),
                          .use_count = given->buffer_count,
                          .is_fallback = given->flags & LW_INSTRUCTION_FALLBACK,
                          .info = {.fused_with = LW_NO_INDEX, .fused_into = LW_NO_INDEX}};
    LW_TRY(check_list(schedule, given, report));
    if (given->command)
        LW_TRY(copy_command(schedule, given, &added, report));
    lw_append(&schedule->uses, given->buffers, given->buffer_count * sizeof(uint32_t), 1);
    lw_append(&schedule->instructions, &added, sizeof added, 1);
    LW_TRY(lw_check_schedule(schedule, LW_SCHEDULE_OPEN, report));
    schedule->instruction_count++;
    for (uint32_t i = 0; i < given->buffer_count; i++) {
        if (given->buffers[i] == LW_NO_INDEX)
            continue;
        lw_scheduled_buffer *buffer = &schedule->buffers[given->buffers[i]];
        buffer->users += buffer->last_user != schedule->instruction_count;
        buffer->last_user = schedule->instruction_count;
    }
    return LW_OK;
}

lw_status lw_add_instruction(lw_schedule *schedule, const lw_instruction *instruction, lw_error *error) {
    const lw_report report = {error, "schedule"};
    LW_TRY(lw_check_schedule(schedule, LW_SCHEDULE_OPEN, &report));
    LW_REQUIRE(instruction, &report);
    const uint32_t index = schedule->instruction_count;
    return lw_blame_command(add(schedule, instruction, &report), index, error);
}

lw_status lw_watch_schedule(lw_schedule *schedule, lw_status (*watcher)(const lw_instruction_call *call),
                            lw_error *error) {
    LW_TRY(lw_check_schedule(schedule, LW_SCHEDULE_OPEN, &(lw_report){error, "schedule"}));
    schedule->watcher = watcher;
    return LW_OK;
}

lw_status lw_prepare_instruction(const lw_context *context, lw_scheduled *instruction, const void *block,
                                 size_t bytes, lw_error *error) {
    lw_info info;
    void *prepared;
    LW_TRY(lw_prepare_new(context, block, bytes, &prepared, &info, error));
    free(instruction->prepared);
    instruction->prepared = prepared;
    instruction->info.command = info;
    return LW_OK;
}
