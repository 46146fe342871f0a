/* Runs a program's commands where they lie. Its regions give their addresses a meaning, and bound them. */
#include "abi/base/checked.h"
#include "abi/formats/program/format.h"
#include "dispatch/call/call.h"
#include "dispatch/program/blame.h"
#include "dispatch/program/context.h"

lw_status lw_program_context(const lw_context *given, const lw_program *program, lw_context *context,
                             const lw_report *report) {
    LW_TRY(lw_check_open(program, report));
    for (uint32_t i = 0; i < program->memory_count; i++) {
        lw_memory_record memory;
        lw_read_record(program, LW_MEMORIES, i, &memory);
        if (program->regions[1 + i].bytes != memory.bytes)
            return LW_REFUSE(report, "lw_attach_memory was not called for memory '%s'",
                             lw_program_string(program, memory.name));
    }
    LW_TRY(lw_read_context(given, context, report));
    context->struct_size = sizeof *context;
    context->regions = program->regions;
    context->region_count = 1 + program->memory_count;
    return LW_OK;
}

lw_status lw_run_commands(const lw_context *context, const lw_program *program, uint32_t first,
                          uint32_t count, lw_error *error) {
    const lw_report report = {error, "program"};
    lw_context own;
    LW_TRY(lw_program_context(context, program, &own, &report));
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a NULL program was refused.
    if (first > program->command_count || count > program->command_count - first)
        return LW_REFUSE(&report, "first is %u and count %u, but it has %u commands", (unsigned)first,
                         (unsigned)count, (unsigned)program->command_count);
    for (uint32_t i = first; i < first + count; i++) {
        lw_command_record command;
        lw_read_record(program, LW_COMMANDS, i, &command);
        LW_TRY(lw_blame_command(
            lw_execute(&own, lw_program_file(program) + command.block, command.block_bytes, error), i,
            error));
    }
    return LW_OK;
}

lw_status lw_run_program(const lw_context *context, const lw_program *program, lw_error *error) {
    return lw_run_commands(context, program, 0, program ? program->command_count : 0, error);
}

lw_status lw_query_program(const lw_context *context, const lw_program *program, lw_info *info,
                           lw_error *error) {
    const lw_report report = {error, "program"};
    lw_context own;
    LW_TRY(lw_program_context(context, program, &own, &report));
    lw_info all = {0}, one;
    for (uint32_t i = 0; i < program->command_count; i++) {
        lw_command_record command;
        lw_read_record(program, LW_COMMANDS, i, &command);
        LW_TRY(lw_blame_command(
            lw_query(&own, lw_program_file(program) + command.block, command.block_bytes, &one, error), i,
            error));
        all.flags |= one.flags;
        all.work = (uint64_t)lw_sum((int64_t)all.work, (int64_t)one.work);
        if (one.scratch_bytes >= all.scratch_bytes) {
            all.scratch_bytes = one.scratch_bytes;
            memcpy(all.kernel, one.kernel, sizeof all.kernel);
        }
    }
    if (info)
        *info = all;
    return LW_OK;
}
