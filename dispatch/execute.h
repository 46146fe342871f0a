/* What the entry points share. */
#ifndef LW_DISPATCH_EXECUTE_H
#define LW_DISPATCH_EXECUTE_H

#include "dispatch/call/scratch.h"
#include "kernels/float_mode.h"

#if LW_HOSTED
#include <stdlib.h>
#endif

/* For the function that takes a plan through its steps. It is never inlined, so that no float arithmetic
 * moves across the change of mode, and so that the plan leaves the stack with it. */
#define LW_STEPS static __attribute__((noinline))

/* Plans differ in size, and firmware has no stack to spare for the largest. */
#define LW_PLAN_ON_STACK(name, bytes)                                                                        \
    void *const name = __builtin_alloca(bytes) // NOLINT(bugprone-macro-parentheses)

typedef struct lw_entry {
    lw_call call;
    lw_needs needs;
    uintptr_t float_mode;
} lw_entry;

static inline lw_call *lw_enter(lw_entry *entry, lw_error *error) {
    lw_call *call = &entry->call;
    call->report = (lw_report){error, "command"};
    call->needs = &entry->needs;
    call->bus.region_count = 0;
    call->packed = call->scratch = call->allocation = NULL;
    entry->float_mode = lw_enter_float_mode();
    return call;
}

static inline lw_status lw_leave(const lw_entry *entry, lw_status status) {
    if (entry->call.bus.region_count)
        lw_release_regions(&entry->call.bus);
    lw_leave_float_mode(entry->float_mode);
#if LW_HOSTED
    if (entry->call.allocation)
        free(entry->call.allocation);
#endif
    return status;
}

/* Checks a caller's context, and sets the call's. */
lw_status lw_take_context(lw_call *call, const lw_context *given);

/* From here on, the context's regions are released when the call ends. */
static inline void lw_open_bus(lw_call *call, void *const *buffers, size_t buffer_count) {
    call->bus = (lw_bus){call->context.regions, call->context.region_count, buffers, buffer_count};
}

/* Takes the context, checks the command's header and size, finds its operation, and opens the bus. */
lw_status lw_open_command(lw_call *call, const lw_context *context, const void *command, size_t command_bytes,
                          const lw_op **steps);

/* All that lw_execute does but run. Only builds with routines have it. */
lw_status lw_check_command(const lw_context *context, const void *command, size_t command_bytes);

/* A prepared command. The plan follows, then the command if that is needed, and then what `keep` wrote. */
typedef struct lw_prepared {
    const struct lw_prepared *self; /* Shows that the bytes are whole, and have not moved. */
    const lw_op *op;
    const char *name;
    lw_header header;
    lw_needs needs;
    lw_tiers tiers;
    uint32_t threads, policy;
    size_t scratch_budget, command_bytes;
    uint64_t plan[];
} lw_prepared;

/* For a planned call. */
static inline size_t lw_prepared_bytes(const lw_call *call) {
    const lw_needs *needs = call->needs;
    return sizeof(lw_prepared) + needs->plan_bytes + (needs->keeps_command ? call->command_bytes : 0) +
           lw_scratch_needed(needs->kept_bytes);
}

static inline void lw_describe_plan(const lw_call *call, const lw_op *op, void *plan, lw_info *info) {
    const lw_needs *needs = call->needs;
    *info = (lw_info){.scratch_bytes = lw_scratch_needed(needs->scratch_bytes),
                      .flags = needs->flags,
                      .work = (uint64_t)needs->work,
                      .prepared_bytes = LW_HAS_PREPARED ? lw_prepared_bytes(call) : 0};
    if (needs->kernel)
        lw_format(info->kernel, sizeof info->kernel, "%s_%s", needs->kernel, lw_tier_name(needs->tier));
    if (op->describe)
        op->describe(call, plan, info);
}

/* lw_query and lw_prepare with one plan. The caller frees `*prepared`, which is NULL after a failure. */
lw_status lw_prepare_new(const lw_context *context, const void *command, size_t command_bytes,
                         void **prepared, lw_info *info, lw_error *error);

#endif
