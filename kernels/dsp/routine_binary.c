/* Addition, multiplication, and the clamp that follows any of the tier's routines. */
#include "kernels/routines.h"

#ifdef LW_WITH_DSP
#include "kernels/dsp/lanes.h"
#include "kernels/shared/rounding.h"

/* A complement reverses the order of bytes, so the lesser of two is the complement of the greater complement.
 */
LW_INLINE uint32_t clamp(uint32_t word, uint32_t lows, uint32_t highs) {
    return ~lw_greater_bytes(~lw_greater_bytes(word, lows), ~highs);
}

void lw_clamp_rows_dsp(int8_t *rows, int32_t count, int32_t stride, int32_t columns, int32_t low,
                       int32_t high) {
    const uint32_t lows = (uint8_t)low * 0x01010101U, highs = (uint8_t)high * 0x01010101U;
    for (; count; count--, rows += stride) {
        int32_t left = columns;
        while ((left -= 4) >= 0)
            lw_store_word(rows + left, clamp(lw_load_word(rows + left), lows, highs));
        for (left += 3; left >= 0; left--)
            rows[left] = (int8_t)clamp((uint8_t)rows[left], lows, highs);
    }
}

void lw_clamp_wide_rows_dsp(int8_t *rows, int32_t count, int32_t stride, int32_t columns, int32_t low,
                            int32_t high) {
    const uint32_t lows = lw_twice(low), above = ~lw_twice(high);
    if (high - low == 65535)
        return;
    for (; count; count--, rows += stride) {
        int32_t left = 2 * columns;
        while ((left -= 4) >= 0)
            lw_store_word(rows + left,
                          ~lw_greater_halves(~lw_greater_halves(lw_load_word(rows + left), lows), above));
        if (columns & 1)
            lw_store_integer(LW_INT16, (uint8_t *)rows,
                             lw_clamp(lw_load_integer(LW_INT16, (uint8_t *)rows), low, high));
    }
}

/* The registers of a row's loop, from r0 on. Its index counts down, so they are the row's first bytes. */
typedef struct row_job {
    const int8_t *a, *b;
    int8_t *output;
    int32_t last;
    uint32_t multiplier;
    int32_t shift, zero, a_offset, b_offset, b_factor;
    uint32_t b_multiplier;
    int32_t b_shift;
} row_job;

/* b lacks its last halving, so a is raised by 20 bits and the sum halved. `a_offset` has the 1 that rounds b,
 * unless b is subtracted. */
// clang-format off
#define SUM_ROW(with_a, with_b)                                                                              \
    __asm__("push {r4-r11, lr}\n ldm r0, {r0-r11}\n"                                                         \
            "1: ldrsb r12, [r1, r3]\n ldrsb lr, [r0, r3]\n mla r12, r12, r9, r8\n"                           \
            with_a " lr, r7, lr, lsl #20\n"                                                                  \
            LW_RESCALE("r12", "r10", "r11")                                                                  \
            with_b " r12, lr, r12\n asr r12, r12, #1\n"                                                      \
            LW_REQUANTIZE("r12", "r4", "r5", "r6")                                                           \
            "strb r12, [r2, r3]\n subs r3, #1\n bge 1b\n"                                                    \
            "pop {r4-r11, pc}")
// clang-format on

static LW_ASSEMBLY void add_row(LW_IN_REGISTER const row_job *job) {
    SUM_ROW("add", "add");
}

static LW_ASSEMBLY void subtract_a(LW_IN_REGISTER const row_job *job) {
    SUM_ROW("sub", "add");
}

static LW_ASSEMBLY void subtract_b(LW_IN_REGISTER const row_job *job) {
    SUM_ROW("add", "sub");
}

static LW_ASSEMBLY void multiply_row(LW_IN_REGISTER const row_job *job) {
    // clang-format off
    __asm__("push {r4-r8, lr}\n ldm r0, {r0-r8}\n"
            "1: ldrsb r12, [r1, r3]\n ldrsb lr, [r0, r3]\n add r12, r8\n add lr, r7\n mul r12, r12, lr\n"
            LW_REQUANTIZE("r12", "r4", "r5", "r6")
            "strb r12, [r2, r3]\n subs r3, #1\n bge 1b\n"
            "pop {r4-r8, pc}");
    // clang-format on
}

/* Here `a_offset` is the factor of a, and `b_offset` the sign of b. */
static LW_ASSEMBLY void add_wide_row(LW_IN_REGISTER const row_job *job) {
    // clang-format off
    __asm__("push {r4-r11, lr}\n ldm r0, {r0-r11}\n"
            "1: ldrsh r12, [r1, r3, lsl #1]\n ldrsh lr, [r0, r3, lsl #1]\n mul r12, r12, r9\n"
            LW_RESCALE("r12", "r10", "r11")
            "add r12, #1\n mul lr, lr, r7\n asr r12, r12, #1\n mla r12, r12, r8, lr\n"
            LW_REQUANTIZE_TO("16", "r12", "r4", "r5", "r6")
            "strh r12, [r2, r3, lsl #1]\n subs r3, #1\n bge 1b\n"
            "pop {r4-r11, pc}");
    // clang-format on
}

static LW_ASSEMBLY void multiply_wide_row(LW_IN_REGISTER const row_job *job) {
    // clang-format off
    __asm__("push {r4-r6, lr}\n ldm r0, {r0-r6}\n"
            "1: ldrsh r12, [r1, r3, lsl #1]\n ldrsh lr, [r0, r3, lsl #1]\n mul r12, r12, lr\n"
            LW_REQUANTIZE_TO("16", "r12", "r4", "r5", "r6")
            "strh r12, [r2, r3, lsl #1]\n subs r3, #1\n bge 1b\n"
            "pop {r4-r6, pc}");
    // clang-format on
}

static void combine(const lw_binary_args *args, row_job *job, void (*run_row)(const row_job *)) {
    job->last = args->columns - 1;
    job->multiplier = 2 * (uint32_t)args->multiplier;
    job->shift = -args->exponent - 1;
    job->zero = 2 * args->zero_point + 1;
    for (ptrdiff_t row = 0; row < args->rows; row++) {
        job->a = args->at.input + row * args->a.stride;
        job->b = args->at.second + row * args->b.stride;
        job->output = args->at.output + row * args->output_stride;
        run_row(job);
    }
}

void lw_add_routine_dsp(const void *given, void *scratch) {
    const lw_binary_args *args = given;
    row_job job;
    (void)scratch;
    job.a_offset = (args->a.flip - args->a.zero) * args->a_sign * (1 << 20) + (args->b_sign > 0);
    job.b_factor = 1 << args->b_shift;
    job.b_offset = (args->b.flip - args->b.zero) * job.b_factor;
    job.b_multiplier = 2 * (uint32_t)args->b_multiplier;
    job.b_shift = -args->b_exponent - 1;
    combine(args, &job, args->a_sign < 0 ? subtract_a : args->b_sign < 0 ? subtract_b : add_row);
    LW_CLAMP_OUTPUT(args, args->at.output, args->rows);
}

void lw_multiply_routine_dsp(const void *given, void *scratch) {
    const lw_binary_args *args = given;
    row_job job;
    (void)scratch;
    job.a_offset = args->a.flip - args->a.zero;
    job.b_offset = args->b.flip - args->b.zero;
    combine(args, &job, multiply_row);
    LW_CLAMP_OUTPUT(args, args->at.output, args->rows);
}

void lw_wide_add_routine_dsp(const void *given, void *scratch) {
    const lw_binary_args *args = given;
    row_job job;
    (void)scratch;
    job.a_offset = args->a_sign * (1 << 14);
    job.b_offset = args->b_sign;
    job.b_factor = 1 << args->b_shift;
    job.b_multiplier = 2 * (uint32_t)args->b_multiplier;
    job.b_shift = -args->b_exponent - 1;
    combine(args, &job, add_wide_row);
    lw_clamp_wide_rows_dsp(args->at.output, args->rows, args->output_stride, args->columns, args->low,
                           args->high);
}

void lw_wide_multiply_routine_dsp(const void *given, void *scratch) {
    const lw_binary_args *args = given;
    row_job job;
    (void)scratch;
    combine(args, &job, multiply_wide_row);
    lw_clamp_wide_rows_dsp(args->at.output, args->rows, args->output_stride, args->columns, args->low,
                           args->high);
}
#endif
