/* How a firmware build gives single commands to routines. The operation's own steps have checked the command,
 * and its scratch holds the routine's constants too. */
#include "dispatch/routines/execute.h"

static bool lower_call(const lw_call *call, lw_lowering *lowering, const lw_bus *bus, uint8_t *scratch) {
    lowering->command = call->command;
    lowering->command_bytes = call->command_bytes;
    lowering->tiers = call->tiers;
    lowering->bus = bus;
    lowering->lasting = false;
    lowering->constants = (int32_t *)scratch;
    lowering->capacity = call->needs->scratch_bytes;
    /* A copy's routine saves less than lowering costs. */
    return call->header.op_type != LW_OP_CONVERT && call->tiers != LW_FEATURES(SCALAR) &&
           lw_lower(lowering) && lowering->tier != LW_TIER_SCALAR &&
           lowering->constant_bytes + lowering->scratch_bytes <= lowering->capacity;
}

bool lw_run_as_routine(const lw_call *call) {
    lw_lowering lowering;
    if (!lower_call(call, &lowering, &call->bus, call->scratch))
        return false;
    lw_find_routine (&lowering)(&lowering.args,
                                call->scratch ? call->scratch + lowering.constant_bytes : NULL);
    return true;
}

void lw_name_routine(const lw_call *call, lw_info *info) {
    lw_lowering lowering;
    if (lower_call(call, &lowering, NULL, NULL))
        lw_format(info->kernel, sizeof info->kernel, "%s_routine_%s", lw_routine_kind_name(lowering.kind),
                  lw_tier_name(lowering.tier));
}
