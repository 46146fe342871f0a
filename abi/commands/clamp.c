#include "abi/commands/clamp.h"

#include <lanewise/command.h>

static lw_status integer_bound(const char *prefix, const char *name, float bound, const lw_dtype_facts *type,
                               int32_t *result, const lw_report *report) {
    /* From 2^23 on, every float is whole. */
    if (bound > -0x1p23F && bound < 0x1p23F && (float)(int32_t)bound != bound)
        return LW_REFUSE(report, "%s%s is %g, but must be whole or infinite for an output of %s", prefix,
                         name, (double)bound, type->name);
    const int32_t least = (int32_t)type->min, most = (int32_t)type->max;
    *result = bound <= (float)least ? least : bound >= (float)most ? most : (int32_t)bound;
    return LW_OK;
}

lw_status lw_check_clamp(uint32_t activation, float min, float max, const char *prefix,
                         const lw_dtype_facts *output, lw_clamp_bounds *bounds, const lw_report *report) {
    if (activation > LW_ACTIVATION_CLAMP)
        return LW_REFUSE(report, "%sactivation is %u, but must be 0 (none) or 1 (clamp)", prefix,
                         (unsigned)activation);
    *bounds =
        (lw_clamp_bounds){-__builtin_inff(), __builtin_inff(), (int32_t)output->min, (int32_t)output->max};
    if (!activation)
        return LW_OK;
    bounds->min = min;
    bounds->max = max;
    if (!(min <= max))
        return LW_REFUSE(report, "%smin is %g and max is %g, but a clamp needs min <= max", prefix,
                         (double)min, (double)max);
    if (output->is_float)
        return LW_OK;
    LW_TRY(integer_bound(prefix, "min", min, output, &bounds->low, report));
    return integer_bound(prefix, "max", max, output, &bounds->high, report);
}
