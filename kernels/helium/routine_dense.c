/* Fully connected layers and convolutions, requantized in the registers that summed them. Tail-predicated
 * loops take any K, and read nothing past it. */
#include "kernels/routines.h"

#ifdef LW_WITH_HELIUM
#include "kernels/dsp/lanes.h"

/* Four sums to outputs. q3 has the multipliers, q4 and q5 the shifts right and left, q6 and q7 the bounds; r0
 * is 1 and r2 the zero point. `vqdmlah` by 1 takes 1 off the negative lanes that will be shifted right, so
 * that their ties round away from zero. */
#define REQUANTIZE(sums, spare)                                                                              \
    "vqshl.s32 " sums ", " sums ", q5\n vqrdmulh.s32 " sums ", " sums ", q3\n"                               \
    "vand " spare ", " sums ", q4\n vqdmlah.s32 " sums ", " spare ", r0\n"                                   \
    "vrshl.s32 " sums ", " sums ", q4\n vqadd.s32 " sums ", " sums ", r2\n"                                  \
    "vmax.s32 " sums ", " sums ", q6\n vmin.s32 " sums ", " sums ", q7\n"

#define SUM_FOUR                                                                                             \
    "dlstp.8 lr, r11\n 3: vldrb.8 q0, [r1], #16\n"                                                           \
    "vldrb.8 q1, [r5], #16\n vmlava.s8 r0, q0, q1\n vldrb.8 q2, [r8], #16\n vmlava.s8 r2, q0, q2\n"          \
    "vldrb.8 q1, [r9], #16\n vmlava.s8 r4, q0, q1\n vldrb.8 q2, [r10], #16\n vmlava.s8 r6, q0, q2\n"         \
    "letp lr, 3b\n"

/* In place of the columns that are lacking, whose count r6 has negated. */
#define REPEAT_FIRST_COLUMN "4: mov r10, r5\n adds r6, #2\n bgt 2b\n mov r9, r5\n beq 2b\n mov r8, r5\n b 2b"

/* One row by four columns at a time, down the rows. Columns past the last repeat the first of their four, and
 * are not stored.
 *
 * r1 is the row, r3 the output, r5 and r8 to r10 the columns, r7 their offsets, r11 K, and r12 K rounded up
 * to 16. The stack holds what each row needs (1, the zero point, the step to the next row, the output's
 * stride, the end of the rows) and what each four columns need (the scales' step, the input, the output, the
 * scales, the columns left). */
static LW_ASSEMBLY void multiply_rows(LW_IN_REGISTER const lw_dense_args *args) {
    // clang-format off
    __asm__("push {r4-r11, lr}\n vpush {d8-d15}\n"
            "ldm r0!, {r1, r3, r5, r7-r12, lr}\n ldm r0, {r0, r2, r4, r6}\n"
            "vdup.32 q6, r4\n vdup.32 q7, r6\n lsls r0, #2\n"
            "push {r0, r1, r3, r8, r10}\n"
            "mla r9, r9, r12, r1\n add r6, r11, #15\n bic r6, r6, #15\n sub r4, r12, r6\n mov r12, r6\n"
            "movs r0, #1\n mov r8, lr\n push {r0, r2, r4, r8, r9}\n"
            "ldr r6, [sp, #36]\n"
            "1: add r0, sp, #20\n ldm r0, {r0, r1, r3, r4}\n"
            "vld20.32 {q3, q4}, [r4]\n add r8, r5, r11\n vld21.32 {q3, q4}, [r4]\n add r9, r8, r11\n"
            "vctp.32 r6\n add r10, r9, r11\n vshr.u32 q5, q4, #8\n"
            "add r4, r0\n adds r2, r3, #4\n strd r2, r4, [sp, #28]\n"
            "subs r6, #4\n str r6, [sp, #36]\n bmi 4f\n"
            "2: ldrd r0, r2, [r7]\n ldrd r4, r6, [r7, #8]\n" SUM_FOUR
            "sub r5, r12\n sub r8, r12\n vmov q0[2], q0[0], r0, r4\n"
            "sub r9, r12\n sub r10, r12\n vmov q0[3], q0[1], r2, r6\n"
            "ldm sp, {r0, r2, r4, r6, lr}\n"
            REQUANTIZE("q0", "q1")
            "add r1, r4\n vpst\n vstrbt.32 q0, [r3]\n add r3, r6\n cmp r1, lr\n bne 2b\n"
            "add r5, r10, r11\n adds r7, #16\n ldr r6, [sp, #36]\n cmp r6, #0\n bgt 1b\n"
            "add sp, #40\n vpop {d8-d15}\n pop {r4-r11, pc}\n" REPEAT_FIRST_COLUMN);
    // clang-format on
}

/* The registers of sum_columns, which are those of multiply_rows. */
typedef struct sums_job {
    const int8_t *row;
    int32_t *sums;
    const int8_t *weights;
    const int32_t *offsets;
    int32_t k;
} sums_job;

static LW_ASSEMBLY void sum_columns(LW_IN_REGISTER const sums_job *job, LW_IN_REGISTER int32_t count) {
    // clang-format off
    __asm__("push {r3-r11, lr}\n mov r6, r1\n ldm r0, {r1, r3, r5, r7, r11}\n"
            "add r12, r11, #15\n bic r12, r12, #15\n"
            "1: add r8, r5, r11\n add r9, r8, r11\n add r10, r9, r11\n subs r6, #4\n str r6, [sp]\n bmi 4f\n"
            "2: ldm r7!, {r0, r2, r4, r6}\n" SUM_FOUR
            "stm r3!, {r0, r2, r4, r6}\n sub r1, r12\n sub r10, r12\n add r5, r10, r11\n"
            "ldr r6, [sp]\n cmp r6, #0\n bgt 1b\n"
            "pop {r3-r11, pc}\n" REPEAT_FIRST_COLUMN);
    // clang-format on
}

void lw_sum_columns_helium(const lw_dense_args *args, const int8_t *row, ptrdiff_t first, int32_t count,
                           int32_t *sums) {
    sum_columns(&(sums_job){row, sums, args->at.second + first * args->k, args->at.offsets + first, args->k},
                count);
}

/* What multiply_strip keeps on its stack, in this order. */
typedef struct strip_job {
    int32_t one, zero_point;
    int8_t *output;
    int32_t output_stride, input_stride; /* It makes the last the step from three rows' ends to the next. */
    const int32_t *scales;
    const int8_t *input_end;
    int32_t k;
    int32_t offsets[4]; /* Of columns 0, 2, 1 and 3. */
} strip_job;

/* Three rows (r1, r3, r5) by two columns (r9, r11), into two lanes each of q0 to q2. */
#define SUM_TILE(offsets, high, low)                                                                         \
    "ldrd r0, r2, [sp, #" offsets "]\n ldrd r4, r6, [sp, #" offsets "]\n ldrd r8, r10, [sp, #" offsets "]\n" \
    "dlstp.8 lr, r7\n"                                                                                       \
    "2: vldrb.8 q3, [r9], #16\n vldrb.8 q5, [r1], #16\n vmlava.s8 r0, q5, q3\n"                              \
    "vldrb.8 q4, [r11], #16\n vmlava.s8 r2, q5, q4\n"                                                        \
    "vldrb.8 q5, [r3], #16\n vmlava.s8 r4, q5, q3\n vmlava.s8 r6, q5, q4\n"                                  \
    "vldrb.8 q5, [r5], #16\n vmlava.s8 r8, q5, q3\n vmlava.s8 r10, q5, q4\n letp lr, 2b\n"                   \
    "vmov q0[" high "], q0[" low "], r0, r2\n vmov q1[" high "], q1[" low "], r4, r6\n"                      \
    "vmov q2[" high "], q2[" low "], r8, r10\n"

/* As REQUANTIZE, where every lane is shifted right. It stores the row, and steps to the next. */
#define FINISH_ROW(sums)                                                                                     \
    "vqrdmulh.s32 " sums ", " sums ", q3\n vqdmlah.s32 " sums ", " sums ", r0\n"                             \
    "vrshl.s32 " sums ", " sums ", q4\n vqadd.s32 " sums ", " sums ", r2\n"                                  \
    "vmax.s32 " sums ", " sums ", q6\n vmin.s32 " sums ", " sums ", q7\n"                                    \
    "vstrb.32 " sums ", [r4]\n add r4, r6\n"

/* Three rows by four columns at a time, down the rows: first the even columns, then the odd ones. Six
 * multiplications to five loads keep the multiplier busy. r7 is K, and r12 is K rounded up to 16. */
static LW_ASSEMBLY void multiply_strip(LW_IN_REGISTER const strip_job *job,
                                       LW_IN_REGISTER const int8_t *input,
                                       LW_IN_REGISTER const int8_t *weights,
                                       LW_IN_REGISTER const int32_t *bounds) {
    // clang-format off
    __asm__("push {r4-r11, lr}\n vpush {d8-d15}\n"
            "ldrd r4, r5, [r3]\n vdup.32 q6, r4\n vdup.32 q7, r5\n mov lr, r2\n mov r12, r1\n"
            "ldm r0, {r0-r11}\n push {r0-r11}\n"
            "mov r1, r12\n adds r3, r1, r4\n adds r5, r3, r4\n mov r9, lr\n add r11, r9, r7, lsl #1\n"
            "add r12, r7, #15\n bic r12, r12, #15\n"
            "add r4, r4, r4, lsl #1\n sub r4, r12\n str r4, [sp, #16]\n"
            "1:\n" SUM_TILE("32", "2", "0")
            "sub r0, r7, r12\n add r9, r0\n add r11, r0\n sub r1, r12\n sub r3, r12\n sub r5, r12\n"
            SUM_TILE("40", "3", "1")
            "add r0, r7, r12\n sub r9, r0\n sub r11, r0\n"
            "ldm sp, {r0, r2, r4, r6, r8, r10, lr}\n"
            "vld20.32 {q3, q4}, [r10]\n add r1, r8\n vld21.32 {q3, q4}, [r10]\n add r3, r8\n"
            FINISH_ROW("q0") FINISH_ROW("q1") FINISH_ROW("q2")
            "add r5, r8\n str r4, [sp, #8]\n cmp r1, lr\n bne 1b\n"
            "add sp, #48\n vpop {d8-d15}\n pop {r4-r11, pc}");
    // clang-format on
}

/* Strips take what they can, and leave the last columns and rows to multiply_rows. */
static __attribute__((noinline)) void multiply_strips(const lw_dense_args *args) {
    const ptrdiff_t rows = args->rows - args->rows % 3, columns = args->columns & ~3;
    lw_dense_args rest = *args;
    strip_job job;
    job.one = 1;
    job.zero_point = args->zero_point;
    job.input_stride = args->input_stride;
    job.output_stride = args->output_stride;
    job.output = args->at.output;
    job.scales = args->at.scales;
    job.input_end = args->at.input + rows * args->input_stride;
    job.k = args->k;
    const int32_t *offsets = args->at.offsets;
    const int8_t *weights = args->at.second;
    for (; offsets < args->at.offsets + columns; offsets += 4, weights += (ptrdiff_t)4 * job.k) {
        job.offsets[0] = offsets[0], job.offsets[1] = offsets[2];
        job.offsets[2] = offsets[1], job.offsets[3] = offsets[3];
        multiply_strip(&job, args->at.input, weights, &args->low);
        job.output += 4;
        job.scales += args->scale_step;
    }
    if (columns < args->columns) {
        rest.at = (lw_places){args->at.input, job.output, weights, offsets, job.scales};
        rest.rows = (int32_t)rows;
        rest.columns &= 3;
        multiply_rows(&rest);
    }
    if (rows < args->rows) {
        rest.at = args->at;
        rest.at.input = job.input_end;
        rest.at.output += rows * args->output_stride;
        rest.rows = args->rows - (int32_t)rows;
        rest.columns = args->columns;
        multiply_rows(&rest);
    }
}

void lw_dense_routine_helium(const void *given, void *scratch) {
    const lw_dense_args *args = given;
    (void)scratch;
    if (args->rows < 3 || args->raises)
        multiply_rows(args);
    else
        multiply_strips(args);
}

/* r12 is a run's bytes rounded up to 16, by which its loop advances. */
LW_ASSEMBLY void lw_copy_routine_helium(LW_IN_REGISTER const void *args, LW_IN_REGISTER void *scratch) {
    __asm__("push {r4-r11, lr}\n"
            "ldrd r1, r2, [r0]\n adds r0, %[bytes]\n ldm r0, {r3-r9}\n"
            "mls r8, r4, r5, r8\n mls r9, r4, r6, r9\n"
            "add r12, r3, #15\n bic r12, r12, #15\n sub r5, r12\n sub r6, r12\n"
            "1: mov r0, r4\n"
            "2: dlstp.8 lr, r3\n"
            "3: vldrb.8 q0, [r1], #16\n vstrb.8 q0, [r2], #16\n letp lr, 3b\n"
            "add r1, r5\n add r2, r6\n subs r0, #1\n bne 2b\n"
            "add r1, r8\n add r2, r9\n subs r7, #1\n bne 1b\n"
            "pop {r4-r11, pc}"
            :
            : [bytes] LW_FIELD(lw_copy_args, bytes));
}

void lw_copy_blocks_routine_helium(const void *args, void *scratch) {
    (void)scratch;
    lw_copy_blocks(args, lw_copy_routine_helium);
}

void lw_conv_routine_helium(const void *args, void *scratch) {
    lw_convolve(args, scratch, lw_copy_routine_helium, lw_dense_routine_helium);
}

void lw_transposed_routine_helium(const void *args, void *scratch) {
    lw_convolve_phases(args, scratch, lw_conv_routine_helium);
}
#endif
