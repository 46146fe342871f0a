/* Prepared commands. A run binds and runs its own copy of the plan, so the prepared bytes are only read. */
#include "abi/tensor/overlap.h"
#include "dispatch/execute.h"

#if LW_HAS_PREPARED
static lw_status check_memory(const lw_call *call, const void *memory, size_t bytes) {
    const lw_report *report = &call->report;
    if (!memory || (uintptr_t)memory % 8)
        return LW_REFUSE(report, "prepared is %s", memory ? "not aligned to 8 bytes" : "NULL");
    if (bytes < lw_prepared_bytes(call))
        return LW_FAIL(report, LW_NO_MEMORY, "prepared_bytes is %zu, but the prepared command takes %zu",
                       bytes, lw_prepared_bytes(call));
    if (lw_ranges_meet(memory, bytes, call->command, call->command_bytes))
        return LW_REFUSE(report, "prepared overlaps the command");
    for (size_t i = 0; i < call->bus.region_count; i++)
        if (call->bus.regions[i].acquire)
            return LW_FAIL(
                report, LW_UNSUPPORTED,
                "context.regions[%zu].acquire is set, but a prepared command keeps its constants' pointers",
                i);
    return LW_OK;
}

static lw_status keep_plan(const lw_call *call, const lw_op *op, void *plan, lw_prepared *prepared,
                           size_t bytes) {
    const lw_needs *needs = call->needs;
    LW_TRY(check_memory(call, prepared, bytes));
    const size_t command_bytes = needs->keeps_command ? call->command_bytes : 0;
    uint8_t *command = (uint8_t *)prepared->plan + needs->plan_bytes, *kept = command + command_bytes;
    if (op->keep)
        LW_TRY(op->keep(call, plan,
                        needs->kept_bytes ? kept + (-(uintptr_t)kept & (LW_SCRATCH_ALIGN - 1)) : NULL));
    *prepared = (lw_prepared){.self = prepared,
                              .op = op,
                              .name = call->report.subject,
                              .header = call->header,
                              .needs = *needs,
                              .tiers = call->tiers,
                              .threads = call->context.threads,
                              .policy = call->context.policy,
                              .scratch_budget = call->context.scratch_budget,
                              .command_bytes = command_bytes};
    memcpy(prepared->plan, plan, needs->plan_bytes);
    memcpy(command, call->command, command_bytes);
    return LW_OK;
}

LW_STEPS lw_status prepare(const lw_call *call, const lw_op *op, lw_prepared *prepared, size_t bytes) {
    LW_PLAN_ON_STACK(plan, op->plan_bytes);
    LW_TRY(op->plan(call, plan));
    return keep_plan(call, op, plan, prepared, bytes);
}

lw_status lw_prepare(const lw_context *context, const void *command, size_t command_bytes, void *prepared,
                     size_t prepared_bytes, lw_error *error) {
    lw_entry entry;
    const lw_op *op;
    lw_call *call = lw_enter(&entry, error);
    const lw_status status = lw_open_command(call, context, command, command_bytes, &op);
    return lw_leave(&entry, status == LW_OK ? prepare(call, op, prepared, prepared_bytes) : status);
}

#if LW_HOSTED
LW_STEPS lw_status prepare_new(const lw_call *call, const lw_op *op, void **prepared, lw_info *info) {
    LW_PLAN_ON_STACK(plan, op->plan_bytes);
    LW_TRY(op->plan(call, plan));
    lw_describe_plan(call, op, plan, info);
    const size_t bytes = lw_prepared_bytes(call);
    void *memory = malloc(bytes);
    if (!memory)
        return LW_FAIL(&call->report, LW_NO_MEMORY, "out of memory");
    const lw_status status = keep_plan(call, op, plan, memory, bytes);
    if (status == LW_OK)
        *prepared = memory;
    else
        free(memory);
    return status;
}

lw_status lw_prepare_new(const lw_context *context, const void *command, size_t command_bytes,
                         void **prepared, lw_info *info, lw_error *error) {
    lw_entry entry;
    const lw_op *op;
    lw_call *call = lw_enter(&entry, error);
    const lw_status status = lw_open_command(call, context, command, command_bytes, &op);
    *prepared = NULL;
    return lw_leave(&entry, status == LW_OK ? prepare_new(call, op, prepared, info) : status);
}
#endif

/* For a plan that has several tasks, in a run that has no parallel-for. */
static void run_in_turn(void *user, lw_task_fn task, void *argument, size_t count) {
    (void)user;
    for (size_t i = 0; i < count; i++)
        task(argument, i);
}

LW_STEPS lw_status run(lw_call *call, const lw_context *context, const lw_prepared *prepared,
                       void *const *buffers, size_t buffer_count) {
    static void *const none[1];
    if (!prepared || (uintptr_t)prepared % 8 || prepared->self != prepared)
        return LW_REFUSE(&call->report, "prepared is not where lw_prepare wrote a command");
    call->report.subject = prepared->name;
    if (!buffers && buffer_count)
        return LW_REFUSE(&call->report, "buffers is NULL, but buffer_count is %zu", buffer_count);
    LW_TRY(lw_take_context(call, context));
    if (!call->context.parallel_for)
        call->context.parallel_for = run_in_turn;
    call->context.threads = prepared->threads;
    call->context.policy = prepared->policy;
    call->context.scratch_budget = prepared->scratch_budget;
    call->context.work_limit = 0;
    lw_open_bus(call, buffers ? buffers : none, buffer_count);
    call->tiers = prepared->tiers;
    call->header = prepared->header;
    call->command = (const uint8_t *)prepared->plan + prepared->needs.plan_bytes;
    call->command_bytes = prepared->command_bytes;
    *call->needs = prepared->needs;
    if (prepared->needs.run_in_place && prepared->needs.run_in_place(call, prepared->plan))
        return LW_OK;
    LW_PLAN_ON_STACK(plan, prepared->op->plan_bytes);
    memcpy(plan, prepared->plan, prepared->needs.plan_bytes);
    LW_TRY(prepared->op->bind(call, plan));
    prepared->op->run(call, plan);
    return LW_OK;
}

lw_status lw_run_prepared(const lw_context *context, const void *prepared, void *const *buffers,
                          size_t buffer_count, lw_error *error) {
    lw_entry entry;
    return lw_leave(&entry, run(lw_enter(&entry, error), context, prepared, buffers, buffer_count));
}
#endif
