/* The entry points: they check the context and the header, and take the command through the steps of its
 * operation. */
#include "dispatch/execute.h"
#include "abi/commands/table.h"
#include "dispatch/exported.h"
#include "dispatch/ops/ops.h"
#include "dispatch/routines/execute.h"

#include <lanewise/lanewise.h>

/* The build writes this header, which renames the steps of each operation that it leaves out to `left_out`.
 */
#ifdef LW_LEAVES_OUT_OPERATIONS
#include "left_out.h"
#endif

enum { MAX_COMMAND_BYTES = 1 << 20, MAX_THREADS = 1024 };

/* The columns of operations.def that a call needs. Firmware links no others. */
typedef struct operation {
    const char *name;
    const lw_op *steps;
    uint16_t op_type;
    uint16_t least_bytes, known_bytes; /* To the end of the outputs, and of the last field. */
    uint8_t inputs, outputs;
} operation;

/* An operation that is left out gets no row. This works as LW_IF_BUILT does. */
#define COMMA_IF_left_out ,
#define UNLESS_LEFT_OUT(steps) LW_SECOND_EXPANDED(COMMA_IF_##steps LW_DROP, LW_KEEP, )
#define OPERATION(number, name, steps, block, inputs, outputs, ...)                                          \
    UNLESS_LEFT_OUT(steps)(                                                                                  \
        {name, &(steps), number, LW_LEAST_BYTES(inputs, outputs), sizeof(block), inputs, outputs}, )
static const operation operations[] = {
#include "abi/commands/operations.def"
};

lw_status lw_take_context(lw_call *call, const lw_context *given) {
    lw_context *context = &call->context;
    if (given && given->struct_size == sizeof *context)
        *context = *given;
    else
        LW_TRY(lw_read_context(given, context, &call->report));
    if (context->policy > LW_POLICY_STRICT)
        return LW_REFUSE(&call->report,
                         "context.policy is %u, but must be 0 (silent), 1 (traced) or 2 (strict)",
                         (unsigned)context->policy);
    if (context->region_count && !context->regions)
        return LW_REFUSE(&call->report, "context.regions is NULL, but region_count is %zu",
                         context->region_count);
    if (!context->parallel_for || context->threads == 0)
        context->threads = 1;
    context->threads = (uint32_t)lw_min_size(context->threads, MAX_THREADS);
    return LW_OK;
}

static lw_status find_operation(lw_call *call, const operation **found) {
    if (!call->command)
        return LW_REFUSE(&call->report, "the command is NULL");
    if (call->command_bytes < sizeof call->header)
        return LW_REFUSE(&call->report, "command_bytes is %zu, but the header alone takes 24",
                         call->command_bytes);
    memcpy(&call->header, call->command, sizeof call->header);
    if (call->header.abi_version != LW_ABI_VERSION)
        return LW_FAIL(&call->report, LW_UNSUPPORTED,
                       "header.abi_version is %u, but this release knows only 1", call->header.abi_version);
    for (*found = operations; *found < operations + LW_COUNT_OF(operations); ++*found)
        if ((*found)->op_type == call->header.op_type)
            return LW_OK;
    return LW_FAIL(&call->report, LW_UNSUPPORTED, "header.op_type is %u, which is no operation of this build",
                   call->header.op_type);
}

static lw_status check_block(const lw_call *call, const operation *op) {
    const lw_header *header = &call->header;
    const lw_report *report = &call->report;
    const size_t bytes = call->command_bytes;
    if (header->flags)
        return LW_REFUSE(report, "header.flags has the unknown bits 0x%x", (unsigned)header->flags);
    if (header->reserved[0] | header->reserved[1])
        return LW_REFUSE(report, "header.reserved is not zero");
    if (op->inputs != LW_MAX_LIST && header->num_inputs != op->inputs)
        return LW_REFUSE(report, "header.num_inputs is %u, but must be %u", (unsigned)header->num_inputs,
                         op->inputs);
    if (op->outputs != LW_MAX_LIST && header->num_outputs != op->outputs)
        return LW_REFUSE(report, "header.num_outputs is %u, but must be %u", (unsigned)header->num_outputs,
                         op->outputs);
    if (bytes < op->least_bytes || bytes > MAX_COMMAND_BYTES)
        return LW_REFUSE(report, "command_bytes is %zu, but must be from %u, where the outputs end, to 2^20",
                         bytes, op->least_bytes);
    const size_t stray = lw_first_set_byte(call->command, op->known_bytes, bytes);
    if (stray < bytes)
        return LW_REFUSE(report, "byte %zu of the command is not zero, but the last known field ends at %u",
                         stray, op->known_bytes);
    return LW_OK;
}

lw_status lw_open_command(lw_call *call, const lw_context *context, const void *command, size_t command_bytes,
                          const lw_op **steps) {
    const operation *op;
    call->command = command;
    call->command_bytes = command_bytes;
    LW_TRY(find_operation(call, &op));
    call->report.subject = op->name;
    LW_TRY(lw_take_context(call, context));
    LW_TRY(lw_allowed_tiers(call->context.isa, &call->tiers, &call->report));
    LW_TRY(check_block(call, op));
    lw_open_bus(call, NULL, 0);
    *steps = op->steps;
    *call->needs = (lw_needs){.plan_bytes = op->steps->plan_bytes};
    return LW_OK;
}

/* Firmware's stack cannot hold a layer's plan beside the frames of its run. So the plan is copied to the end
 * of the scratch, and runs from there once `execute` has returned. */
static uint8_t *place_in_scratch(const lw_call *call) {
    return call->scratch + call->needs->scratch_bytes - lw_align(call->needs->plan_bytes, LW_SCRATCH_ALIGN);
}

/* The stack that the plan of this block needs. */
static size_t plan_room(const lw_call *call, const lw_op *op) {
    return op->plan_bytes - (call->command_bytes <= op->short_block_bytes ? op->spared_plan_bytes : 0);
}

/* `replace_run` may do the last step in place of the operation, and returns whether it did. It is an argument
 * so that exported models, which pass NULL, do not link the lowering. */
LW_STEPS lw_status execute(lw_call *call, const lw_op *op, bool (*replace_run)(const lw_call *)) {
    LW_PLAN_ON_STACK(plan, plan_room(call, op));
    LW_TRY(op->plan(call, plan));
    LW_TRY(op->bind(call, plan));
    if (LW_HAS_ROUTINES && replace_run && replace_run(call))
        call->needs->moves_plan = false;
    else if (LW_FIRMWARE && call->needs->moves_plan)
        memcpy(place_in_scratch(call), plan, call->needs->plan_bytes);
    else
        op->run(call, plan);
    return LW_OK;
}

lw_status lw_execute(const lw_context *context, const void *command, size_t command_bytes, lw_error *error) {
    lw_entry entry;
    const lw_op *op;
    lw_call *call = lw_enter(&entry, error);
    lw_status status = lw_open_command(call, context, command, command_bytes, &op);
    if (status == LW_OK)
        status = execute(call, op, LW_HAS_ROUTINES ? lw_run_as_routine : NULL);
    if (LW_FIRMWARE && status == LW_OK && entry.needs.moves_plan)
        op->run(call, place_in_scratch(call));
    return lw_leave(&entry, status);
}

#if LW_HAS_ROUTINES
static bool skip_run(const lw_call *call) {
    (void)call;
    return true;
}

lw_status lw_check_command(const lw_context *context, const void *command, size_t command_bytes) {
    lw_entry entry;
    const lw_op *op;
    lw_call *call = lw_enter(&entry, NULL);
    const lw_status status = lw_open_command(call, context, command, command_bytes, &op);
    return lw_leave(&entry, status == LW_OK ? execute(call, op, skip_run) : status);
}
#endif

lw_status lw_execute_exported(const lw_op *op, const lw_context *context, const void *command,
                              size_t command_bytes) {
    lw_entry entry;
    lw_call *call = lw_enter(&entry, NULL);
    call->command = command;
    call->command_bytes = command_bytes;
    memcpy(&call->header, command, sizeof call->header);
    entry.needs = (lw_needs){.plan_bytes = op->plan_bytes};
    lw_status status = lw_take_context(call, context);
    if (status == LW_OK)
        status = lw_allowed_tiers(NULL, &call->tiers, &call->report);
    if (status == LW_OK) {
        lw_open_bus(call, NULL, 0);
        status = execute(call, op, NULL);
    }
    if (LW_FIRMWARE && status == LW_OK && entry.needs.moves_plan)
        op->run(call, place_in_scratch(call));
    return lw_leave(&entry, status);
}

LW_STEPS lw_status query(const lw_call *call, const lw_op *op, lw_info *info) {
    LW_PLAN_ON_STACK(plan, plan_room(call, op));
    LW_TRY(op->plan(call, plan));
    if (info)
        lw_describe_plan(call, op, plan, info);
    if (LW_HAS_ROUTINES && info)
        lw_name_routine(call, info);
    return LW_OK;
}

lw_status lw_query(const lw_context *context, const void *command, size_t command_bytes, lw_info *info,
                   lw_error *error) {
    lw_entry entry;
    const lw_op *op;
    lw_call *call = lw_enter(&entry, error);
    const lw_status status = lw_open_command(call, context, command, command_bytes, &op);
    return lw_leave(&entry, status == LW_OK ? query(call, op, info) : status);
}

LW_STEPS lw_status pack(const lw_call *call, const lw_op *op) {
    LW_PLAN_ON_STACK(plan, plan_room(call, op));
    if (!op->pack)
        return LW_REFUSE(&call->report, "header.op_type is %u, an operation without weights to pack",
                         call->header.op_type);
    return op->pack(call, plan);
}

lw_status lw_pack_weights(const lw_context *context, const void *command, size_t command_bytes, void *packed,
                          size_t packed_bytes, lw_error *error) {
    lw_entry entry;
    const lw_op *op;
    lw_call *call = lw_enter(&entry, error);
    call->packed = packed;
    call->packed_bytes = packed_bytes;
    const lw_status status = lw_open_command(call, context, command, command_bytes, &op);
    return lw_leave(&entry, status == LW_OK ? pack(call, op) : status);
}
