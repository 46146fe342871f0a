/* Requantization, four columns at a time: their parameters stay in registers while the rows go by. */
#include "kernels/output.h"

#ifdef LW_WITH_HELIUM
#include "kernels/helium/lanes.h"

static void offsets(const lw_offsets_job *given, size_t from, size_t to) {
    const lw_offsets_job job = *given;
    for (size_t n = from; n < to; n += 4) {
        const mve_pred16_t live = vctp32q(to - n);
        int32x4_t zeros = vdupq_n_s32(job.zero_point), bias = vdupq_n_s32(0);
        if (job.zero_points)
            zeros = vaddq_s32(zeros, lw_load_words(job.zero_points + 4 * n, live));
        if (job.bias)
            bias = lw_load_words(job.bias + 4 * n, live);
        const int32x4_t centred = vmlaq_n_s32(lw_load_words(job.sums + 4 * n, live), zeros, -job.k);
        vstrwq_p_s32(job.offsets + n, vmlaq_n_s32(bias, centred, -job.input_zero), live);
        vstrwq_p_s32(job.weight_zeros + n, zeros, live);
        vstrwq_p_s32(job.centred_sums + n, centred, live);
    }
}

/* There is no vector division. */
static void scales(const lw_scales_job *job, size_t from, size_t to) {
    lw_output_scalar.scales(job, from, to);
}

static void subtract_products(const lw_results *results, const int32_t *by_row, const int32_t *by_column) {
    for (size_t line = 0; line < results->lines; line++) {
        for (size_t row = 0; row < results->rows; row++, by_row++) {
            int32_t *sums = lw_results_row(results, line, row);
            for (size_t n = 0; n < results->columns; n += 4)
                vstrwq_s32(sums + n,
                           vsubq_s32(vldrwq_s32(sums + n), vmulq_n_s32(vldrwq_s32(by_column + n), *by_row)));
        }
    }
}

/* Only for a bias near the ends of int32. */
static void add_bias(const lw_results *results, const int32_t *bias) {
    lw_output_scalar.add_bias(results, bias);
}

/* Each takes sums in q0 to results without the zero point, by the column's q1, q2 and q3; q6 is spare.
 * - Vector floats flush denormals, which changes only products that round to 0 anyway.
 * - Double rounding is lw_round_twice, with the shift in q2.
 * - With e < 0, flooring the high half and then rounding the shift is one rounding. With e = 0 the high half
 *   itself is rounded, and q3 has -1 in those lanes, so that they get the difference. */
#define BY_FLOAT "vcvt.f32.s32 q0, q0\n vmul.f32 q0, q0, q1\n vcvtn.s32.f32 q0, q0\n"
#define TWICE                                                                                                \
    "vqrdmulh.s32 q0, q0, q1\n vand q6, q0, q2\n vshr.s32 q6, q6, #31\n vadd.i32 q0, q0, q6\n vrshl.s32 "    \
    "q0, q0, q2\n"
#define RAISED_TWICE "vqshl.s32 q0, q0, q3\n" TWICE
#define ONCE                                                                                                 \
    "vqrdmulh.s32 q6, q0, q1\n vqdmulh.s32 q0, q0, q1\n vsub.i32 q6, q6, q0\n vand q6, q6, q3\n"             \
    "vadd.i32 q0, q0, q6\n vrshl.s32 q0, q0, q2\n"

/* One group of columns, down at least one row. `store` is vstrb or vstrh. */
#define DOWN_ROWS(scale, store)                                                                              \
    __asm__ volatile(                                                                                        \
        "vldrw.32 q1, [%[lanes]]\n vldrw.32 q2, [%[lanes], #16]\n vldrw.32 q3, [%[lanes], #32]\n"            \
        "vdup.32 q4, %[low]\n vdup.32 q5, %[high]\n vctp.32 %[count]\n dls lr, %[rows]\n"                    \
        "1: vldrw.32 q0, [%[sums]]\n add %[sums], %[step]\n" scale                                           \
        "vmax.s32 q0, q0, q4\n vmin.s32 q0, q0, q5\n vadd.i32 q0, q0, %[zero]\n"                             \
        "vpst\n" store "t.32 q0, [%[out]]\n add %[out], %[stride]\n le lr, 1b"                               \
        : [sums] "+&r"(sums), [out] "+&l"(out)                                                               \
        : [lanes] "r"(lanes), [low] "r"(stage->low - stage->zero_point),                                     \
          [high] "r"(stage->high - stage->zero_point), [zero] "r"(stage->zero_point), [count] "r"(count),    \
          [rows] "r"(results->rows), [step] "r"(4 * results->row_step), [stride] "r"(results->row_stride)    \
        : "lr", "q0", "q1", "q2", "q3", "q4", "q5", "q6", LW_PREDICATE, "memory")

static __attribute__((noinline)) void finish_columns(const lw_results *results, const lw_stage *stage,
                                                     size_t line, size_t n) {
    const int32_t *sums = lw_results_row(results, line, 0) + n;
    uint8_t *out = lw_results_out(results, line, 0) + n * stage->element_bytes;
    const size_t count = results->columns - n;
    int32x4_t lanes[3];
#if LW_HELIUM_FLOATS
    if (stage->kind == LW_STAGE_REQUANT) {
        lanes[0] = vldrwq_s32((const int32_t *)stage->scales + n);
        if (stage->element_bytes == 1)
            DOWN_ROWS(BY_FLOAT, "vstrb");
        else
            DOWN_ROWS(BY_FLOAT, "vstrh");
        return;
    }
#endif
    const int32x4_t exponents = vldrwq_s32(stage->exponents + n);
    lanes[0] = vldrwq_s32(stage->multipliers + n);
    lanes[1] = vminq_s32(exponents, vdupq_n_s32(0));
    lanes[2] = vsubq_s32(exponents, lanes[1]);
    if (stage->kind == LW_STAGE_SINGLE_ROUND) {
        lanes[2] = vmvnq_s32(vshrq_n_s32(exponents, 31));
        if (stage->element_bytes == 1)
            DOWN_ROWS(ONCE, "vstrb");
        else
            DOWN_ROWS(ONCE, "vstrh");
    } else if (stage->element_bytes == 2) {
        DOWN_ROWS(RAISED_TWICE, "vstrh");
    } else if (stage->shifts_left) {
        DOWN_ROWS(RAISED_TWICE, "vstrb");
    } else {
        DOWN_ROWS(TWICE, "vstrb");
    }
}

/* Float outputs keep their denormals, scales by row need a division, and a left shift before a single
 * rounding needs 64 bits. */
static bool suits_vectors(const lw_results *results, const lw_stage *stage) {
    const uintptr_t places =
        (uintptr_t)results->out | (uintptr_t)(results->row_stride | results->line_stride);
    return stage->kind >= LW_STAGE_REQUANT && results->rows && !(places & (stage->element_bytes - 1U)) &&
           !(stage->kind == LW_STAGE_REQUANT && (stage->row_scales || !LW_HELIUM_FLOATS)) &&
           !(stage->kind == LW_STAGE_SINGLE_ROUND && stage->shifts_left);
}

static void finish(const lw_results *results, const lw_stage *stage) {
    if (!suits_vectors(results, stage)) {
        lw_output_scalar.finish(results, stage);
        return;
    }
    for (size_t line = 0; line < results->lines; line++)
        for (size_t n = 0; n < results->columns; n += 4)
            finish_columns(results, stage, line, n);
}

const lw_output_kernel lw_output_helium = {LW_TIER_HELIUM,    offsets,  scales,
                                           subtract_products, add_bias, finish};
#endif
