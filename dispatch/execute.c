/* The entry points: they check the context and the header, and hand the command to its operation. */
#include "abi/commands/table.h"
#include "dispatch/call/float_mode.h"
#include "dispatch/ops/ops.h"

#include <lanewise/lanewise.h>

#if __STDC_HOSTED__
#include <stdlib.h>
#endif

/* The build writes this header, which defines each operation that it leaves out as NULL. */
#ifdef LW_LEAVES_OUT_OPERATIONS
#include "left_out.h"
#endif

enum { MAX_COMMAND_BYTES = 1 << 20, MAX_CONTEXT_BYTES = 4096, MAX_THREADS = 1024 };

/* The columns of operations.def that a call needs. Firmware links no others. */
typedef struct operation {
    const char *name;
    lw_status (*run)(lw_call *);
    uint16_t op_type;
    uint16_t least_bytes, known_bytes; /* To the end of the outputs, and of the last field. */
    uint8_t inputs, outputs;
    bool has_weights;
} operation;

enum { PLAIN, PACKS };
#define OPERATION(number, name, run, block, inputs, outputs, packs, ...)                                     \
    {name, run, number, LW_LEAST_BYTES(inputs, outputs), sizeof(block), inputs, outputs, packs},
static const operation operations[] = {
#include "abi/commands/operations.def"
};

lw_status lw_read_context(const lw_context *given, lw_context *context, const lw_report *report) {
    /* A struct_size of 0 is the default, and stands for the three fields that every release has. */
    const size_t bytes = !given               ? 0
                         : given->struct_size ? given->struct_size
                                              : offsetof(lw_context, scratch_budget);
    if (bytes % sizeof(uint32_t) || bytes > MAX_CONTEXT_BYTES)
        return LW_REFUSE(report, "context.struct_size is %zu, but should be sizeof(lw_context)", bytes);
    if (lw_first_set_byte(given, sizeof *context, bytes) < bytes)
        return LW_FAIL(report, LW_UNSUPPORTED,
                       "context sets a field past byte %zu, which this release does not know",
                       sizeof *context);
    memset(context, 0, sizeof *context);
    if (given)
        memcpy(context, given, lw_min_size(bytes, sizeof *context));
    return LW_OK;
}

static lw_status take_context(lw_call *call, const lw_context *given) {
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
    return lw_allowed_tiers(context->isa, &call->tiers, &call->report);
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
    for (size_t i = 0; i < LW_COUNT_OF(operations); i++) {
        if (operations[i].op_type == call->header.op_type && operations[i].run) {
            *found = &operations[i];
            return LW_OK;
        }
    }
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
    if (call->purpose == LW_TO_PACK && !op->has_weights)
        return LW_REFUSE(report, "header.op_type is %u, an operation without weights to pack",
                         header->op_type);
    return LW_OK;
}

/* Never inlined, so that no float arithmetic moves across the change of mode. */
static __attribute__((noinline)) lw_status route(lw_call *call, const lw_context *context) {
    const operation *op;
    LW_TRY(find_operation(call, &op));
    call->report.subject = op->name;
    LW_TRY(take_context(call, context));
    LW_TRY(check_block(call, op));
    if (LW_SMALL)
        call->resume = NULL;
    const lw_status status = op->run(call);
    if (LW_SMALL && call->resume)
        call->resume(call->parked);
    if (call->context.region_count)
        lw_release_regions(&call->context);
    return status;
}

static lw_status enter(lw_call *call, const lw_context *context, const void *command, size_t command_bytes,
                       lw_error *error) {
    call->report = (lw_report){error, "command"};
    call->command = command;
    call->command_bytes = command_bytes;
    call->allocation = NULL;
    const uintptr_t mode = lw_enter_float_mode();
    const lw_status status = route(call, context);
    lw_leave_float_mode(mode);
#if __STDC_HOSTED__
    if (call->allocation)
        free(call->allocation);
#endif
    return status;
}

lw_status lw_execute(const lw_context *context, const void *command, size_t command_bytes, lw_error *error) {
    lw_call call;
    call.purpose = LW_TO_EXECUTE;
    return enter(&call, context, command, command_bytes, error);
}

lw_status lw_query(const lw_context *context, const void *command, size_t command_bytes, lw_info *info,
                   lw_error *error) {
    lw_info found = {0};
    lw_call call = {.purpose = LW_TO_QUERY, .info = &found};
    LW_TRY(enter(&call, context, command, command_bytes, error));
    if (info)
        *info = found;
    return LW_OK;
}

lw_status lw_pack_weights(const lw_context *context, const void *command, size_t command_bytes, void *packed,
                          size_t packed_bytes, lw_error *error) {
    lw_call call = {.purpose = LW_TO_PACK, .packed = packed, .packed_bytes = packed_bytes};
    return enter(&call, context, command, command_bytes, error);
}
