/* Every output stage, on one vector of columns at a time. */
#include "kernels/output.h"

#include "kernels/sve/sink.h"

#define STRIP_COLUMNS svcntw()

/* A struct cannot hold vectors of unknown size, so each row loads what it needs. */
typedef struct strip {
    lw_stage stage;
    size_t column;
} strip;

LW_INLINE strip open_strip(const lw_stage *stage, size_t column, lw_stage_form form) {
    (void)form;
    return (strip){*stage, column};
}

LW_INLINE svint32_t double_round(svbool_t lanes, svint32_t sum, svint32_t multiplier, svint32_t exponent,
                                 bool shifts_left) {
    if (shifts_left) {
        const svuint32_t left = svreinterpret_u32_s32(svmax_n_s32_x(lanes, exponent, 0));
        const svint32_t raised = svlsl_s32_x(lanes, sum, left);
        const svint32_t limit = sveor_n_s32_x(lanes, svasr_n_s32_x(lanes, sum, 31), INT32_MAX);
        sum = svsel_s32(svcmpeq_s32(lanes, svasr_s32_x(lanes, raised, left), sum), raised, limit);
        exponent = svmin_n_s32_x(lanes, exponent, 0);
    }
    /* (product + 2^30) >> 31 is twice the product's upper word, plus its next two bits halved and rounded. */
    const svint32_t upper = svmulh_s32_x(lanes, sum, multiplier);
    const svuint32_t next =
        svlsr_n_u32_x(lanes, svreinterpret_u32_s32(svmul_s32_x(lanes, sum, multiplier)), 30);
    const svint32_t high =
        svadd_s32_x(lanes, svlsl_n_s32_x(lanes, upper, 1),
                    svreinterpret_s32_u32(svlsr_n_u32_x(lanes, svadd_n_u32_x(lanes, next, 1), 1)));
    const svuint32_t right = svreinterpret_u32_s32(svneg_s32_x(lanes, exponent));
    const svuint32_t half = svlsr_n_u32_x(lanes, svlsl_u32_x(lanes, svdup_n_u32(1), right), 1);
    const svint32_t size = svreinterpret_s32_u32(
        svlsr_u32_x(lanes, svadd_u32_x(lanes, svreinterpret_u32_s32(svabs_s32_x(lanes, high)), half), right));
    return svneg_s32_m(size, svcmplt_n_s32(lanes, high, 0), size);
}

/* Shifts by all but one bit, and rounds that one away. */
LW_INLINE svint32_t round_products(svint32_t products, svuint32_t shifts, bool shifts_left) {
    const svbool_t all = svptrue_b8();
    svint64_t value = svasr_s64_x(all, svreinterpret_s64_s32(products), svreinterpret_u64_u32(shifts));
    value = svasr_n_s64_x(all, svadd_n_s64_x(all, value, 1), 1);
    /* Without a positive exponent, the result fits int32. */
    return svreinterpret_s32_s64(
        shifts_left ? svmin_n_s64_x(all, svmax_n_s64_x(all, value, INT32_MIN), INT32_MAX) : value);
}

LW_INLINE svint32_t single_round(svbool_t lanes, svint32_t sum, svint32_t multiplier, svint32_t exponent,
                                 bool shifts_left) {
    const svint32_t lower = svmul_s32_x(lanes, sum, multiplier), upper = svmulh_s32_x(lanes, sum, multiplier);
    const svuint32_t shift = svreinterpret_u32_s32(svsubr_n_s32_x(lanes, exponent, 30)),
                     zero = svdup_n_u32(0);
    return svtrn1_s32(round_products(svtrn1_s32(lower, upper), svtrn1_u32(shift, zero), shifts_left),
                      round_products(svtrn2_s32(lower, upper), svtrn2_u32(shift, zero), shifts_left));
}

LW_INLINE svint32_t integer_result(const strip *at, svbool_t lanes, svint32_t value, lw_stage_form form) {
    const lw_stage *stage = &at->stage;
    if (form.kind == LW_STAGE_INT32)
        return svmin_n_s32_x(lanes, svmax_n_s32_x(lanes, value, stage->low), stage->high);
    const svint32_t multiplier = svld1_s32(lanes, stage->multipliers + at->column),
                    exponent = svld1_s32(lanes, stage->exponents + at->column);
    value = form.kind == LW_STAGE_DOUBLE_ROUND
                ? double_round(lanes, value, multiplier, exponent, form.shifts_left)
                : single_round(lanes, value, multiplier, exponent, form.shifts_left);
    value = svqadd_n_s32(value, stage->zero_point);
    return svmin_n_s32_x(lanes, svmax_n_s32_x(lanes, value, stage->low), stage->high);
}

/* Only arithmetic makes NaNs here, so they are quiet; rounding could carry out of one. */
LW_INLINE svint32_t round_to_bf16(svbool_t lanes, svfloat32_t value) {
    const svint32_t bits = svreinterpret_s32_f32(value);
    const svint32_t nudge =
        svadd_n_s32_x(lanes, svand_n_s32_x(lanes, svasr_n_s32_x(lanes, bits, 16), 1), 0x7fff);
    return svasr_n_s32_x(lanes, svadd_s32_m(svcmpeq_f32(lanes, value, value), bits, nudge), 16);
}

LW_INLINE svint32_t scaled_result(const strip *at, svbool_t lanes, svint32_t sum, float row_scale,
                                  lw_stage_form form) {
    const lw_stage *stage = &at->stage;
    svfloat32_t scale = svld1_f32(lanes, stage->scales + at->column);
    if (form.per_row)
        scale = svmul_n_f32_x(lanes, scale, row_scale);
    if (form.per_row && form.kind == LW_STAGE_REQUANT)
        scale = svdiv_n_f32_x(lanes, scale, stage->output_scale);
    svfloat32_t value = svmul_f32_x(lanes, svcvt_f32_s32_x(lanes, sum), scale);
    if (form.kind == LW_STAGE_REQUANT)
        return lw_requantize(value, (float)(stage->low - stage->zero_point),
                             (float)(stage->high - stage->zero_point), stage->zero_point);
    /* fmax and fmin would put -0 below +0. */
    value = svadd_f32_x(lanes, value, svld1_f32(lanes, stage->float_bias + at->column));
    value = svsel_f32(svcmplt_n_f32(lanes, value, stage->min), svdup_n_f32(stage->min), value);
    value = svsel_f32(svcmpgt_n_f32(lanes, value, stage->max), svdup_n_f32(stage->max), value);
    if (form.kind == LW_STAGE_FP16)
        return svreinterpret_s32_f16(svcvt_f16_f32_x(lanes, value));
    return form.kind == LW_STAGE_BF16 ? round_to_bf16(lanes, value) : svreinterpret_s32_f32(value);
}

LW_INLINE void finish_row(const strip *at, const int32_t *sums, float row_scale, uint8_t *out, size_t columns,
                          lw_stage_form form) {
    const svbool_t lanes = lw_columns_before(0, columns);
    const svint32_t sum = svld1_s32(lanes, sums);
    const svint32_t result = form.kind == LW_STAGE_INT32 || form.kind > LW_STAGE_REQUANT
                                 ? integer_result(at, lanes, sum, form)
                                 : scaled_result(at, lanes, sum, row_scale, form);
    if (form.element_bytes == 1)
        svst1b_s32(lanes, (int8_t *)out, result);
    else if (form.element_bytes == 2)
        svst1h_s32(lanes, (int16_t *)out, result);
    else
        svst1_s32(lanes, (int32_t *)out, result);
}

#include "kernels/shared/finish_template.h"

/* With vectors of its own width, NEON does more for each instruction: it narrows and rounds as it goes. */
static void finish_if_wide(const lw_results *results, const lw_stage *stage) {
    (svcntb() > 16 ? finish : lw_output_neon.finish)(results, stage);
}

const lw_output_kernel lw_output_sve = {LW_TIER_SVE, LW_COLUMN_STEPS(neon), finish_if_wide};
