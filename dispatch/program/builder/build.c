/* lw_build_program, and the lifetimes from which a file's memories are planned. */
#include "dispatch/call/call.h"
#include "dispatch/program/builder/builder.h"

#include <lanewise/describe.h>

#include <stdlib.h>

static void keep_alive(lw_buffer *buffer, int64_t lower, int64_t upper) {
    const bool first = buffer->lower == buffer->upper;
    buffer->lower = first ? lower : lw_min(buffer->lower, lower);
    buffer->upper = first ? upper : lw_max(buffer->upper, upper);
}

/* Inputs are filled at time -1, command i runs at time i, and outputs are read after the last. */
static lw_buffer buffer_for(const lw_draft *draft, uint32_t index) {
    const lw_draft_tensor *entry = &draft->tensors[index];
    const lw_tensor_record *record = &entry->record;
    const int64_t end = draft->builder->command_count;
    if (record->memory == LW_NO_INDEX || lw_is_dropped(entry))
        return (lw_buffer){0};
    lw_buffer buffer = {.size = entry->tensor.storage.nbytes,
                        .offset = lw_tensor_at(draft->builder, index)->offset,
                        .alignment =
                            (uint32_t)lw_max(record->alignment, (int64_t)lw_dtype_bytes(entry->tensor.dtype)),
                        .flags = record->flags & LW_TENSOR_FIXED_OFFSET ? LW_BUFFER_FIXED : 0,
                        .arena = record->memory,
                        .alias_of = record->alias_of + 1};
    if (record->flags & LW_DYNAMIC_ARRAYS) {
        const uint64_t pair_bytes = record->flags & LW_TENSOR_DYNAMIC_ZERO_POINTS ? 8 : 4;
        buffer.size = lw_arrays_offset(&entry->tensor) + pair_bytes * entry->tensor.quant.param_count;
        buffer.alignment = (uint32_t)lw_max(buffer.alignment, 4);
    }
    if (record->kind == LW_TENSOR_INPUT || record->kind >= LW_TENSOR_CONSTANT)
        keep_alive(&buffer, -1, 0);
    if (record->kind == LW_TENSOR_OUTPUT || record->kind >= LW_TENSOR_CONSTANT)
        keep_alive(&buffer, end, end + 1);
    return buffer;
}

static lw_status plan_memories(lw_draft *draft) {
    const lw_builder *builder = draft->builder;
    for (uint32_t i = 0; i < builder->tensor_count; i++)
        draft->buffers[i] = buffer_for(draft, i);
    for (uint32_t time = 0; time < builder->command_count; time++) {
        const lw_declared_command *command = lw_command_at(builder, time);
        lw_slot slots[LW_MAX_SLOTS];
        for (uint32_t i = lw_slots_of(command, slots); i-- > 0;) {
            const uint32_t index = lw_tensor_in(draft, command, slots, i);
            if (index != LW_NO_INDEX)
                keep_alive(&draft->buffers[index], time, time + 1);
        }
    }
    lw_error cause;
    uint32_t culprit = LW_NO_INDEX;
    const lw_status status =
        lw_plan_buffers(draft->buffers, builder->tensor_count, draft->arenas, builder->memory_count,
                        &(lw_plan_report){{&cause, "plan"}, &culprit});
    if (status != LW_OK) {
        lw_subject subject;
        const lw_report report = lw_about_tensor(draft, culprit, &subject);
        return LW_FAIL(&report, status, "%s", cause.message);
    }
    /* The planner allows one byte more than a file's addresses do. */
    for (uint32_t i = 0; i < builder->memory_count; i++)
        if (draft->arenas[i].bytes >= lw_region_address(0))
            return LW_CANNOT(&((lw_report){draft->error, "program"}),
                             "a memory must stay below the limit of 2^48 bytes, but '%s' does not",
                             lw_string_at(builder, builder->memories[i]));
    return LW_OK;
}

static lw_status build(lw_draft *draft, void **file, size_t *bytes) {
    const lw_report report = {draft->error, "program"};
    if (!draft->tensors || !draft->buffers || !draft->block)
        return LW_OUT_OF_MEMORY(&report);
    LW_TRY(lw_resolve_draft(draft));
    LW_TRY(plan_memories(draft));
    return lw_write_draft(draft, file, bytes);
}

lw_status lw_build_program(const lw_context *context, const lw_builder *builder, void **file, size_t *bytes,
                           lw_error *error) {
    const lw_report report = {error, "program"};
    lw_context given;
    LW_TRY(lw_check_builder(builder, &report));
    LW_REQUIRE(file, &report);
    LW_REQUIRE(bytes, &report);
    LW_TRY(lw_read_context(context, &given, &report));
    lw_draft draft = {.builder = builder,
                      .context = {.struct_size = sizeof given,
                                  .scratch_budget = given.scratch_budget,
                                  .isa = given.isa,
                                  .work_limit = given.work_limit},
                      .error = error,
                      .tensors = calloc(builder->tensor_count + 1, sizeof *draft.tensors),
                      .buffers = calloc(builder->tensor_count + 1, sizeof *draft.buffers),
                      .block = malloc(sizeof *draft.block)};
    const lw_status status = build(&draft, file, bytes);
    for (uint32_t i = 0; draft.tensors && i < builder->tensor_count; i++)
        free(draft.tensors[i].packed);
    free(draft.tensors);
    free(draft.buffers);
    free(draft.block);
    return status;
}
