/* Fully connected layers and convolutions. Weights are read as TFLite stores them, and widened on the way. */
#include "kernels/routines.h"

#ifdef LW_WITH_DSP
#include "kernels/dsp/tiles.h"
#include "kernels/shared/rounding.h"

/* What multiply_pair keeps on its stack, in this order. */
typedef struct pair_job {
    int8_t *output;
    const int32_t *scales;
    int32_t zero, output_stride, scale_step;
    const int32_t *offsets, *offsets_end;
    const uint32_t *widened;
    int32_t head_bytes;
    uint32_t skipped_steps; /* Of the first pass through the loop. */
} pair_job;

/* Two widened rows by an even number of columns. The first step takes what is left of K by a division by 4,
 * so that no load passes a column's end, and then jumps into the unrolled loop. */
static LW_ASSEMBLY void multiply_pair(LW_IN_REGISTER const pair_job *job,
                                      LW_IN_REGISTER const int8_t *weights, LW_IN_REGISTER int32_t k,
                                      LW_IN_REGISTER const uint32_t *widened_end) {
    // clang-format off
    __asm__("push {r3-r11, lr}\n"
            "mov r11, r1\n mov r12, r2\n mov lr, r3\n"
            "ldm r0, {r0-r9}\n"
            "adr r10, 2f\n rsb r9, r9, r9, lsl #4\n add r9, r10, r9, lsl #2\n"
            "push {r0-r9}\n"
            "1: ldrd r0, r1, [r5], #8\n str r5, [sp, #20]\n mov r2, r0\n mov r3, r1\n"
            "ldr r10, [sp, #28]\n"
            LW_PAIR_STEP("")
            "ldrd r8, r9, [sp, #32]\n add r11, r8\n mov pc, r9\n"
            ".balign 4\n"
            "2:\n.rept 4\n" LW_PAIR_STEP(", #4") ".endr\n"
            "cmp r10, lr\n bne 2b\n"
            "ldm sp, {r4-r7, r10}\n"
            "ldrd r8, r9, [r5]\n"
            LW_REQUANTIZE("r0", "r8", "r9", "r6") LW_REQUANTIZE("r2", "r8", "r9", "r6")
            "ldrd r8, r9, [r5, #8]\n"
            LW_REQUANTIZE("r1", "r8", "r9", "r6") LW_REQUANTIZE("r3", "r8", "r9", "r6")
            "add r7, r4\n strb r1, [r4, #1]\n strb r0, [r4], #2\n strb r2, [r7]\n strb r3, [r7, #1]\n"
            "add r5, r10\n strd r4, r5, [sp]\n add r11, r12\n"
            "ldrd r5, r4, [sp, #20]\n cmp r5, r4\n bne 1b\n"
            "add sp, #40\n pop {r3-r11, pc}");
    // clang-format on
}

/* For each four values of K: the even and the odd ones of the first row, then those of the second, less the
 * zero point. The first four count only up to `head_bytes`, and the next start there. K is more than 4. */
static LW_ASSEMBLY uint32_t *widen(LW_IN_REGISTER const lw_dense_args *args, LW_IN_REGISTER const int8_t *row,
                                   LW_IN_REGISTER uint32_t *widened, LW_IN_REGISTER int32_t head_bytes) {
    __asm__("push {r4-r8, lr}\n"
            "ldrd r12, lr, [r0, %[k]]\n add r12, r1\n"
            "ldr r0, [r0, %[zero]]\n uxtb r8, r0\n negs r0, r0\n pkhbt r0, r0, r0, lsl #16\n"
            "ldr r7, [r1, lr]\n ldr r5, [r1]\n add r1, r3\n"
            /* Bytes past the head become the zero point. */
            "mov r4, #0x01010101\n mul r8, r8, r4\n mov r4, #-1\n lsls r3, #3\n lsls r4, r3\n and r8, r4\n"
            "bics r5, r4\n orr r5, r8\n bics r7, r4\n orr r7, r8\n b 2f\n"
            "1: ldr r7, [r1, lr]\n ldr r5, [r1], #4\n"
            "2: sxtab16 r4, r0, r5\n sxtab16 r5, r0, r5, ror #8\n"
            "sxtab16 r6, r0, r7\n sxtab16 r7, r0, r7, ror #8\n"
            "stm r2!, {r4-r7}\n cmp r1, r12\n bne 1b\n"
            "mov r0, r2\n pop {r4-r8, pc}"
            :
            : [k] LW_FIELD(lw_dense_args, k), [zero] LW_FIELD(lw_dense_args, input_zero));
}

/* An odd last column is done with the one before it. */
static __attribute__((noinline)) void multiply_pairs(const lw_dense_args *args, uint32_t *widened) {
    const int32_t k = args->k, columns = args->columns;
    pair_job job = {.zero = 2 * args->zero_point + 1,
                    .output_stride = args->output_stride,
                    .scale_step = 2 * args->scale_step,
                    .widened = widened,
                    .head_bytes = ((k - 1) & 3) + 1,
                    .skipped_steps = -(((uint32_t)k - 1) / 4) & 3};
    for (ptrdiff_t row = 0; row + 1 < args->rows; row += 2) {
        const uint32_t *end = widen(args, args->at.input + row * args->input_stride, widened, job.head_bytes);
        job.output = args->at.output + row * args->output_stride;
        job.scales = args->at.scales;
        job.offsets = args->at.offsets;
        job.offsets_end = job.offsets + (columns & ~1);
        multiply_pair(&job, args->at.second, k, end);
        if (columns & 1) {
            const ptrdiff_t last = columns - 2;
            job.output += last;
            job.scales += last * (args->scale_step >> 2);
            job.offsets += last;
            job.offsets_end++;
            multiply_pair(&job, args->at.second + last * k, k, end);
        }
    }
}

#define ROW_STEP LW_ROW_STEP("ldr r10, [r0], #4\n", "sxtab16 r9, r3, r10\n sxtab16 r10, r3, r10, ror #8\n")

typedef struct row_job {
    const int8_t *row, *weights;
    int32_t k;
    uint32_t less_zero; /* In both halfwords. */
    int32_t sums[4];
} row_job;

/* One row by four columns. It moves `weights` on to the next four. */
static LW_ASSEMBLY void multiply_four(LW_IN_REGISTER row_job *job, LW_IN_REGISTER const int32_t *offsets) {
    __asm__(LW_FOUR_COLUMNS("r2", ROW_STEP, "ldrsb r9, [r0], #1\n sxtah r9, r9, r3\n"));
}

static void multiply_one(row_job *job, const int32_t *offset) {
    const int8_t *row = job->row, *weights = job->weights;
    const uint32_t less_zero = job->less_zero;
    int32_t left = job->k, sum = *offset;
    for (; left >= 4; left -= 4, row += 4, weights += 4) {
        const uint32_t x = lw_load_word(row), w = lw_load_word(weights);
        sum = lw_add_products(sum, lw_even_bytes(x, less_zero), lw_even_bytes(w, 0));
        sum = lw_add_products(sum, lw_odd_bytes(x, less_zero), lw_odd_bytes(w, 0));
    }
    for (; left; left--)
        sum += (*row++ + (int16_t)less_zero) * *weights++;
    job->weights = weights;
    job->sums[0] = sum;
}

// NOLINTBEGIN(clang-analyzer-core.*): assembly writes the sums
static __attribute__((noinline)) void multiply_row(const lw_dense_args *args, ptrdiff_t row) {
    const int32_t *offsets = args->at.offsets, *scales = args->at.scales;
    const int32_t zero = 2 * args->zero_point + 1, scale_step = args->scale_step >> 2;
    int8_t *output = args->at.output + row * args->output_stride;
    row_job job;
    job.row = args->at.input + row * args->input_stride;
    job.weights = args->at.second;
    job.k = args->k;
    job.less_zero = lw_twice(-args->input_zero);
    for (int32_t left = args->columns, count; left; left -= count, offsets += count) {
        count = left >= 4 ? 4 : 1;
        (count == 4 ? multiply_four : multiply_one)(&job, offsets);
        if (args->raises) {
            for (ptrdiff_t i = 0; i < count; i++) {
                const int64_t scaled = lw_double_round(job.sums[i], scales[2 * i], scales[2 * i + 1]);
                *output++ = (int8_t)lw_clamp(scaled + args->zero_point, -128, 127);
            }
        } else if (count == 4) {
            LW_UNROLL
            for (unsigned i = 0; i < 4; i++)
                *output++ = lw_requantize(job.sums[i], scales[2 * i], scales[2 * i + 1], zero);
        } else {
            *output++ = lw_requantize(job.sums[0], scales[0], scales[1], zero);
        }
        scales += (ptrdiff_t)count * scale_step;
    }
}

void lw_sum_columns_dsp(const lw_dense_args *args, const int8_t *row, ptrdiff_t first, int32_t count,
                        int32_t *sums) {
    const int32_t *offsets = args->at.offsets + first;
    row_job job;
    job.row = row;
    job.weights = args->at.second + first * args->k;
    job.k = args->k;
    job.less_zero = lw_twice(-args->input_zero);
    for (; count >= 4; count -= 4, offsets += 4, sums += 4) {
        multiply_four(&job, offsets);
        sums[0] = job.sums[0], sums[1] = job.sums[1], sums[2] = job.sums[2], sums[3] = job.sums[3];
    }
    for (; count; count--) {
        multiply_one(&job, offsets++);
        *sums++ = job.sums[0];
    }
}
// NOLINTEND(clang-analyzer-core.*)

void lw_dense_routine_dsp(const void *given, void *scratch) {
    const lw_dense_args *args = given;
    int32_t row = 0;
    if (args->widened_bytes) {
        multiply_pairs(args, scratch);
        row = args->rows & ~1;
    }
    for (; row < args->rows; row++)
        multiply_row(args, row);
    LW_CLAMP_OUTPUT(args, args->at.output, args->rows);
}

void lw_conv_routine_dsp(const void *args, void *scratch) {
    lw_convolve(args, scratch, lw_copy_routine_scalar, lw_dense_routine_dsp);
}

void lw_transposed_routine_dsp(const void *args, void *scratch) {
    lw_convolve_phases(args, scratch, lw_conv_routine_dsp);
}
#endif
