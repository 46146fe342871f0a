/* The checks that the commands without weights share. */
#ifndef LW_DISPATCH_ROWS_OPERANDS_H
#define LW_DISPATCH_ROWS_OPERANDS_H

#include "dispatch/call/call.h"
#include "kernels/activation.h"

#ifndef LW_HAS_FLOAT_FUNCTIONS
#define LW_HAS_FLOAT_FUNCTIONS 1
#endif

static inline lw_status lw_check_per_tensor(const lw_view *view, const lw_report *report) {
    if (view->quant.scheme <= LW_QUANT_PER_TENSOR)
        return LW_OK;
    return LW_REFUSE(report, "%s.quant.scheme is %u, but the tensor must be quantized per tensor", view->name,
                     (unsigned)view->quant.scheme);
}

/* For a function whose output has a scale of 1 / `steps`, to within a thousandth. */
lw_status lw_check_fixed_output(const lw_view *output, int32_t steps, int32_t zero_point,
                                const lw_report *report);

/* Refuses a view that is not int8 or uint8, or that has more than one scale. */
lw_status lw_check_byte_tensor(const lw_view *view, const lw_report *report);

/* Both views are FP32, or both pass lw_check_byte_tensor. */
lw_status lw_check_floats_or_bytes(const lw_view *input, const lw_view *output, const lw_report *report);

/* Of a checked view, whose parameters are bound if they lie in memory. */
lw_byte_format lw_byte_format_of(const lw_view *view);

/* False for parameters in memory that are not bound yet; the checks that need them then wait. */
static inline bool lw_format_is_known(const lw_view *view) {
    return !view->quant.count || view->quant.scales;
}

/* `prefix` goes before the fields' names in a message, such as "params.". */
lw_status lw_check_requant(const lw_requant_params *params, const char *prefix, const lw_view *output,
                           lw_bounds *bounds, const lw_report *report);

/* Binds the views, the output first, and refuses overlaps. */
lw_status lw_bind_operands(const lw_call *call, lw_view *views, unsigned count, bool in_place);

/* Whether a scale or a zero point of one of the views lies in memory, and so is not known until they are
 * bound. */
static inline bool lw_has_arrays(const lw_view *views, unsigned count) {
    while (count-- > 0)
        if (views[count].quant.count)
            return true;
    return false;
}

/* For a budget that does not hold the smallest block, of `least_bytes`. */
lw_status lw_refuse_budget(const lw_call *call, size_t least_bytes);

const lw_float_kernel *lw_pick_float_kernel(lw_tiers tiers);

/* The same, or in a build that leaves these kernels out a refusal that names `what`. */
static inline lw_status lw_find_float_kernel(const lw_call *call, const char *what,
                                             const lw_float_kernel **kernel) {
    if (!LW_HAS_FLOAT_FUNCTIONS)
        return LW_FAIL(&call->report, LW_UNSUPPORTED, "%s needs float_functions, which this build leaves out",
                       what);
    *kernel = lw_pick_float_kernel(call->tiers);
    return LW_OK;
}

#endif
