#include "dispatch/rows/elementwise.h"

#include "abi/commands/clamp.h"
#include "abi/tensor/checks.h"
#include "kernels/shared/fma.h"

#include <lanewise/describe.h>

enum { OUTPUT, A, B };

lw_status lw_check_integer_tensor(const lw_view *view, const lw_report *report) {
    if (view->dtype > LW_INT32 && view->dtype != LW_UINT8)
        return LW_REFUSE(report, "%s.dtype is %s, but must be int8, uint8, int16 or int32", view->name,
                         view->type->name);
    return lw_check_per_tensor(view, report);
}

/* Converters leave scales that should be equal slightly apart. */
lw_status lw_check_same_format(const lw_view *input, const lw_view *output, const lw_report *report) {
    const lw_byte_format in = lw_byte_format_of(input), out = lw_byte_format_of(output);
    LW_TRY(lw_check_same_dtype(output, input, report));
    if (!input->quant.scheme || !output->quant.scheme || !lw_format_is_known(input) ||
        !lw_format_is_known(output))
        return LW_OK;
    if (in.zero_point != out.zero_point || out.scale > in.scale * 1.001F || in.scale > out.scale * 1.001F)
        return LW_REFUSE(
            report, "output.quant has scale %g and zero point %d, but must have those of %s, %g and %d",
            (double)out.scale, (int)out.zero_point, input->name, (double)in.scale, (int)in.zero_point);
    return LW_OK;
}

const lw_integer_kernel *lw_find_integer_kernel(lw_tiers tiers) {
    static const lw_integer_kernel *const kernels[] = {LW_INTEGER_KERNELS(LW_ROW)};
    const lw_integer_kernel *kernel;
    LW_PICK(kernel, kernels, tiers);
    return kernel;
}

lw_integer_stage lw_stage_for(lw_integer_kind kind, const lw_view *output) {
    return (lw_integer_stage){.kind = kind,
                              .out = lw_integer_format_of(output),
                              .bounds = {(int32_t)output->type->min, (int32_t)output->type->max}};
}

lw_status lw_take_multiplier(double real, const lw_view *input, const lw_view *output, int32_t multiplier[2],
                             const lw_report *report) {
    if (lw_multiplier(real, multiplier, NULL) == LW_OK)
        return LW_OK;
    return LW_REFUSE(
        report, "output.quant.scale is %g and that of %s is %g, which gives the multiplier %g, past 2^30",
        lw_scale_of(output), input->name, lw_scale_of(input), real);
}

static lw_status prepare_plain(const lw_call *call, uint32_t function, const lw_view *views,
                               const lw_requant_params *params, lw_elementwise *made) {
    static const lw_plain_kernel *const kernels[] = {LW_PLAIN_KERNELS(LW_ROW)};
    const lw_report *report = &call->report;
    for (unsigned i = function >= LW_BINARY_EQUAL; i <= B; i++)
        if (views[i].dtype != views[A].dtype || views[i].quant.scheme)
            return LW_REFUSE(report,
                             "%s.dtype is %s%s, but for this function on %s all must be that, unquantized",
                             views[i].name, views[i].type->name, views[i].quant.scheme ? ", quantized" : "",
                             views[A].type->name);
    lw_clamp_bounds clamp;
    LW_TRY(lw_check_clamp(params->activation, params->min, params->max, "params.", views[OUTPUT].type, &clamp,
                          report));
    made->plain_stage =
        (lw_plain_stage){function, views[A].dtype == LW_FP32, clamp.min, clamp.max, {clamp.low, clamp.high}};
    made->integers = NULL;
    LW_PICK(made->plain, kernels, call->tiers);
    return LW_OK;
}

/* Only a product takes quantized int32, or int32 beside other dtypes. */
static bool is_plain(uint32_t function, const lw_view *views) {
    if (views[A].dtype != LW_INT32 || function != LW_BINARY_MULTIPLY)
        return views[A].dtype == LW_FP32 || views[A].dtype == LW_INT32;
    for (unsigned i = OUTPUT; i <= B; i++)
        if (views[i].dtype != LW_INT32 || views[i].quant.scheme)
            return false;
    return true;
}

/* The headroom leaves room in 32 bits for a sum of terms, or for the square of their difference. */
static lw_status take_multipliers(lw_integer_stage *stage, const lw_view *views, const lw_report *report) {
    const double a = lw_scale_of(&views[A]), b = lw_scale_of(&views[B]), out = lw_scale_of(&views[OUTPUT]);
    const double common = 2 * (a > b ? a : b);
    const bool wide = views[A].dtype == LW_INT16 || views[B].dtype == LW_INT16;
    double reals[3] = {a / common, b / common, a * b / out};
    if (stage->kind == LW_INTEGER_SUM || stage->kind == LW_INTEGER_DIFFERENCE) {
        stage->headroom = wide ? 15 : 20;
        reals[2] = common / (out * (1 << stage->headroom));
    } else if (stage->kind == LW_INTEGER_SQUARED_DIFFERENCE) {
        stage->headroom = wide ? 0 : 7;
        reals[2] = common * common / (out * (1 << 2 * stage->headroom));
    } else if (stage->kind == LW_INTEGER_COMPARISON) {
        stage->headroom = 8;
        reals[0] = a, reals[1] = b, reals[2] = 0;
    } else if (stage->kind == LW_INTEGER_PRELU) {
        reals[0] = a / out;
    } else if (stage->kind != LW_INTEGER_PRODUCT) {
        reals[2] = a / (b * out);
        stage->ratio = (float)(reals[2] > 0x1p-100 ? reals[2] : 0x1p-100);
    }
    for (unsigned i = 0; i < 3; i++)
        LW_TRY(lw_take_multiplier(reals[i], &views[i == 1 ? B : A], &views[OUTPUT], stage->multipliers[i],
                                  report));
    return LW_OK;
}

static lw_status prepare_integers(const lw_call *call, uint32_t function, const lw_view *views,
                                  const lw_requant_params *params, lw_elementwise *made) {
    static const uint8_t kinds[] = {
        LW_INTEGER_SUM,     LW_INTEGER_PRODUCT, LW_INTEGER_DIFFERENCE,         LW_INTEGER_QUOTIENT,
        LW_INTEGER_GREATER, LW_INTEGER_LESSER,  LW_INTEGER_SQUARED_DIFFERENCE, LW_INTEGER_PRELU};
    const lw_report *report = &call->report;
    lw_integer_stage *stage = &made->stage;
    for (unsigned i = OUTPUT; i <= B; i++)
        LW_TRY(lw_check_integer_tensor(&views[i], report));
    if (views[B].dtype == LW_INT32 && function != LW_BINARY_MULTIPLY)
        return LW_REFUSE(report, "b.dtype is int32, which only a product takes beside %s",
                         views[A].type->name);
    *stage =
        lw_stage_for(function < LW_BINARY_EQUAL ? kinds[function] : LW_INTEGER_COMPARISON, &views[OUTPUT]);
    LW_TRY(lw_check_requant(params, "params.", &views[OUTPUT], &stage->bounds, report));
    made->integers = lw_find_integer_kernel(call->tiers);
    made->plain = NULL;
    stage->in[0] = lw_integer_format_of(&views[A]);
    stage->in[1] = lw_integer_format_of(&views[B]);
    if (function == LW_BINARY_MAXIMUM || function == LW_BINARY_MINIMUM) {
        stage->in[0].zero_point = stage->in[1].zero_point = stage->out.zero_point = 0;
        LW_TRY(lw_check_same_format(&views[A], &views[OUTPUT], report));
        return lw_check_same_format(&views[B], &views[OUTPUT], report);
    }
    if (!params->requant && function == LW_BINARY_DIVIDE)
        stage->kind = LW_INTEGER_FLOAT_QUOTIENT;
    else if (!params->requant)
        return LW_REFUSE(
            report, "params.requant is 0 (float), which only quotients and 8-bit sums and products have; "
                    "it must be 1 (double round)");
    stage->outcomes = function < LW_BINARY_EQUAL ? 0 : lw_outcomes_of(function);
    const bool known =
        lw_format_is_known(&views[A]) && lw_format_is_known(&views[B]) && lw_format_is_known(&views[OUTPUT]);
    return known ? take_multipliers(stage, views, report) : LW_OK;
}

lw_status lw_prepare_arithmetic(const lw_call *call, uint32_t function, const lw_view views[3],
                                const lw_requant_params *params, lw_elementwise *made) {
    const lw_report *report = &call->report;
    if (function >= LW_BINARY_EQUAL &&
        (views[OUTPUT].dtype != LW_UINT8 || views[OUTPUT].quant.scheme || params->activation))
        return LW_REFUSE(report,
                         "output.dtype is %s, but a comparison gives uint8, with no quantization or clamp",
                         views[OUTPUT].type->name);
    if (params->requant > LW_REQUANT_DOUBLE_ROUND)
        return LW_REFUSE(report, "params.requant is %u, but must be 0 (float) or 1 (double round)",
                         (unsigned)params->requant);
    if (is_plain(function, views))
        return prepare_plain(call, function, views, params, made);
    LW_TRY(lw_need_integer_functions(call));
    return prepare_integers(call, function, views, params, made);
}

/* The table has a step for each 512, of a value in units of 1 / 12288. TFLite takes a scale within a
 * thousandth of an octave of 2^-12, and for tanh also of 2^-11, to be just that. */
bool lw_sigmoid_multiplier(lw_integer_kind kind, float scale, int32_t multiplier[2]) {
    double real = (double)scale * 12288;
    if (!(scale >= 0x1p-30F && scale <= 2.5F))
        return false;
    for (int near = 3; near <= (kind == LW_INTEGER_TANH ? 6 : 3); near *= 2)
        if (real > near * 0.99930709 && real < near * 1.00069339)
            real = near;
    for (multiplier[1] = 0; real <= 32767 / 2.0; multiplier[1]++)
        real *= 2;
    multiplier[0] = (int32_t)real;
    return true;
}

/* Each Newton step doubles the 24 bits of the float's root. */
static double square_root(float value) {
    double root = lw_sqrt(value);
    for (int step = 0; step < 2; step++)
        root = (root + value / root) / 2;
    return root;
}

lw_status lw_prepare_int16_function(const lw_call *call, uint32_t function, const lw_view views[2],
                                    lw_elementwise *made) {
    const lw_report *report = &call->report;
    const lw_view *input = &views[A], *output = &views[OUTPUT];
    lw_integer_stage *stage = &made->stage;
    if (function != LW_FUNCTION_SIGMOID && function != LW_FUNCTION_TANH && function != LW_FUNCTION_RSQRT)
        return LW_REFUSE(report, "function is %u, but on int16 must be 1 (sigmoid), 2 (tanh) or 13 (rsqrt)",
                         (unsigned)function);
    LW_TRY(lw_check_same_dtype(output, input, report));
    LW_TRY(lw_check_per_tensor(input, report));
    LW_TRY(lw_check_per_tensor(output, report));
    *stage = lw_stage_for(function == LW_FUNCTION_SIGMOID ? LW_INTEGER_SIGMOID
                          : function == LW_FUNCTION_TANH  ? LW_INTEGER_TANH
                                                          : LW_INTEGER_RSQRT,
                          output);
    stage->in[0] = lw_integer_format_of(input);
    made->integers = lw_find_integer_kernel(call->tiers);
    made->plain = NULL;
    if (!lw_format_is_known(input) || !lw_format_is_known(output))
        return LW_OK;
    const float scale = lw_byte_format_of(input).scale;
    if (function == LW_FUNCTION_RSQRT)
        return lw_take_multiplier(0x1p-20 / (square_root(scale) * lw_scale_of(output)), input, output,
                                  stage->multipliers[2], report);
    if (stage->in[0].zero_point || !lw_sigmoid_multiplier(stage->kind, scale, stage->multipliers[0]))
        return LW_REFUSE(report,
                         "input.quant has scale %g and zero point %d, but must have 2^-30 to 2.5, and 0",
                         (double)scale, (int)stage->in[0].zero_point);
    return lw_check_fixed_output(output, 32768, 0, report);
}
