/* BINARY and ACTIVATION beyond 8-bit sums, products and tables: their checks, and the stages for their
 * kernels. As in fuse.h, a stage has to be prepared again once parameters in memory are bound. */
#ifndef LW_DISPATCH_ROWS_ELEMENTWISE_H
#define LW_DISPATCH_ROWS_ELEMENTWISE_H

#include "dispatch/rows/operands.h"
#include "kernels/integers.h"
#include "kernels/plain.h"

#ifndef LW_HAS_INTEGER_FUNCTIONS
#define LW_HAS_INTEGER_FUNCTIONS 1
#endif

/* In a build that leaves them out, a refusal. */
static inline lw_status lw_need_integer_functions(const lw_call *call) {
    if (LW_HAS_INTEGER_FUNCTIONS)
        return LW_OK;
    return LW_FAIL(&call->report, LW_UNSUPPORTED,
                   "this function on these dtypes needs integer_functions, which this build leaves out");
}

/* Refuses a view that is not int8, uint8, int16 or int32, or that has more than one scale. */
lw_status lw_check_integer_tensor(const lw_view *view, const lw_report *report);

/* For what works on stored values: one dtype and, if both are quantized, one quantization. */
lw_status lw_check_same_format(const lw_view *input, const lw_view *output, const lw_report *report);

const lw_integer_kernel *lw_find_integer_kernel(lw_tiers tiers);

static inline double lw_scale_of(const lw_view *view) {
    return lw_byte_format_of(view).scale;
}

static inline lw_integer_format lw_integer_format_of(const lw_view *view) {
    return (lw_integer_format){view->dtype, lw_view_zero_point(view, 0)};
}

/* A stage that writes all of the output's range. Its inputs are still to be described. */
lw_integer_stage lw_stage_for(lw_integer_kind kind, const lw_view *output);

/* lw_multiplier, or a refusal that blames the output's scale. */
lw_status lw_take_multiplier(double real, const lw_view *input, const lw_view *output, int32_t multiplier[2],
                             const lw_report *report);

/* For a mean. The multiplier is raised by as many bits as the division then loses. */
static inline void lw_divide_multiplier(int32_t multiplier[2], int32_t terms) {
    const int bits = 31 - __builtin_clz((unsigned)terms),
              shift = bits < 31 + multiplier[1] ? bits : 31 + multiplier[1];
    multiplier[0] = (int32_t)(((int64_t)multiplier[0] << shift) / terms);
    multiplier[1] -= shift;
}

/* The multipliers[0] of LW_INTEGER_SIGMOID or LW_INTEGER_TANH for an input's scale. False if the scale is not
 * from 2^-30 to 2.5. */
bool lw_sigmoid_multiplier(lw_integer_kind kind, float scale, int32_t multiplier[2]);

/* One of the kernels is NULL. */
typedef struct lw_elementwise {
    const lw_integer_kernel *integers;
    const lw_plain_kernel *plain;
    union {
        lw_integer_stage stage;
        lw_plain_stage plain_stage;
    };
} lw_elementwise;

/* `views` are the output, a and b. */
lw_status lw_prepare_arithmetic(const lw_call *call, uint32_t function, const lw_view views[3],
                                const lw_requant_params *params, lw_elementwise *made);

/* `views` are the output and an input of int16. */
lw_status lw_prepare_int16_function(const lw_call *call, uint32_t function, const lw_view views[2],
                                    lw_elementwise *made);

static inline void lw_run_elementwise(const lw_elementwise *work, const lw_block *block) {
    if (work->integers)
        work->integers->run(block, &work->stage);
    else
        work->plain->run(block, &work->plain_stage);
}

#endif
