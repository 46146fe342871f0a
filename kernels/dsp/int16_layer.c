/* Each four values of a row are put in the order in which `sxtb16` splits the weights: 0, 2, 1, 3. */
#include "kernels/int16_layer.h"

#ifdef LW_WITH_DSP
#include "kernels/dsp/tiles.h"

enum { PIECE = 88 }; /* So many values of two rows are reordered at a time, on the stack. */

/* What multiply_wide_pair keeps on its stack, in this order. Steps count bytes. */
typedef struct pair_job {
    const int32_t *start;
    size_t start_step;
    int32_t *sums;
    size_t row_step;
    const int32_t *sums_end;
    const uint32_t *reordered;
    size_t head;
    size_t skipped_steps;
    size_t to_next_pair;
} pair_job;

/* Two reordered rows by an even number of columns. As in routine_dense.c, the first step takes the `head`
 * that is left of K by a division by 4, and then jumps into the unrolled loop. */
static LW_ASSEMBLY void multiply_wide_pair(LW_IN_REGISTER const pair_job *job,
                                           LW_IN_REGISTER const uint8_t *weights,
                                           LW_IN_REGISTER size_t stride,
                                           LW_IN_REGISTER const uint32_t *reordered_end) {
    // clang-format off
    __asm__("push {r4-r11, lr}\n"
            "mov r11, r1\n mov r12, r2\n mov lr, r3\n ldm r0, {r0-r8}\n"
            "adr r10, 2f\n rsb r7, r7, r7, lsl #4\n add r7, r10, r7, lsl #2\n push {r0-r8}\n"
            "1: ldrd r4, r5, [sp]\n add r5, r4\n ldrd r0, r1, [r4], #8\n ldrd r2, r3, [r5]\n str r4, [sp]\n"
            "ldr r10, [sp, #20]\n"
            LW_PAIR_STEP("")
            "ldrd r8, r9, [sp, #24]\n add r11, r8\n mov pc, r9\n"
            ".balign 4\n"
            "2:\n.rept 4\n" LW_PAIR_STEP(", #4") ".endr\n"
            "cmp r10, lr\n bne 2b\n"
            "ldrd r4, r5, [sp, #8]\n add r5, r4\n strd r0, r1, [r4], #8\n strd r2, r3, [r5]\n str r4, [sp, #8]\n"
            "ldr r5, [sp, #32]\n ldr r6, [sp, #16]\n add r11, r5\n cmp r4, r6\n bne 1b\n"
            "add sp, #36\n pop {r4-r11, pc}");
    // clang-format on
}

LW_INLINE void reorder_four(const uint8_t *values, uint64_t kept, uint32_t *target) {
    __asm__("pkhbt %0, %2, %3, lsl #16\n pkhtb %1, %3, %2, asr #16"
            : "=&r"(target[0]), "=r"(target[1])
            : "r"(lw_load_word(values) & (uint32_t)kept),
              "r"(lw_load_word(values + 4) & (uint32_t)(kept >> 32)));
}

/* Two rows by the first `columns`, over more than four values of K from `first` on. */
static __attribute__((noinline)) void multiply_piece(const lw_int16_gemm_job *job, size_t row, size_t columns,
                                                     size_t first, size_t k) {
    uint32_t reordered[PIECE], *next = reordered;
    int32_t *sums = job->sums + row * job->row_step;
    const pair_job pair = {first ? sums : job->start + row * job->start_step,
                           4 * (first ? job->row_step : job->start_step),
                           sums,
                           4 * job->row_step,
                           sums + columns,
                           reordered,
                           ((k - 1) & 3) + 1,
                           -((k - 1) / 4) & 3,
                           2 * job->panel_bytes - k};
    const ptrdiff_t below = job->input_stride;
    const uint8_t *values = job->input + (ptrdiff_t)row * below + 2 * first, *end = values + 2 * k;
    const uint64_t in_head = UINT64_MAX >> (64 - 16 * pair.head);
    reorder_four(values, in_head, next);
    reorder_four(values + below, in_head, next + 2);
    values += 2 * pair.head;
    do {
        reorder_four(values, UINT64_MAX, next += 4);
        reorder_four(values + below, UINT64_MAX, next + 2);
    } while ((values += 8) != end);
    multiply_wide_pair(&pair, job->panels + first, job->panel_bytes, next + 4);
}

typedef struct row_job {
    const uint8_t *row, *weights;
    size_t stride, k;
    int32_t sums[4];
} row_job;

#define ROW_STEP                                                                                             \
    LW_ROW_STEP("ldr r10, [r0, #4]\n ldr r11, [r0], #8\n",                                                   \
                "pkhbt r9, r11, r10, lsl #16\n pkhtb r10, r10, r11, asr #16\n")

static LW_ASSEMBLY void multiply_wide_four(LW_IN_REGISTER row_job *job, LW_IN_REGISTER const int32_t *start) {
    __asm__(LW_FOUR_COLUMNS("r3", ROW_STEP, "ldrsh r9, [r0], #2\n"));
}

static int32_t multiply_one(const uint8_t *row, const uint8_t *weights, size_t k, int32_t sum) {
    for (; k >= 4; k -= 4, row += 8, weights += 4) {
        uint32_t values[2];
        reorder_four(row, UINT64_MAX, values);
        sum = lw_add_products(sum, values[0], lw_even_bytes(lw_load_word(weights), 0));
        sum = lw_add_products(sum, values[1], lw_odd_bytes(lw_load_word(weights), 0));
    }
    for (; k; k--, row += 2)
        sum += (int16_t)(row[0] | row[1] << 8) * (int8_t)*weights++;
    return sum;
}

// NOLINTBEGIN(clang-analyzer-core.*): assembly writes the sums
/* The columns from `n` on. */
static __attribute__((noinline)) void multiply_row(const lw_int16_gemm_job *job, size_t row, size_t n) {
    const int32_t *start = job->start + row * job->start_step;
    int32_t *sums = job->sums + row * job->row_step;
    row_job four;
    four.row = job->input + (ptrdiff_t)row * job->input_stride;
    four.stride = job->panel_bytes;
    four.k = job->k;
    for (; n + 4 <= job->columns; n += 4) {
        four.weights = job->panels + n * four.stride;
        multiply_wide_four(&four, start + n);
        sums[n] = four.sums[0], sums[n + 1] = four.sums[1], sums[n + 2] = four.sums[2],
        sums[n + 3] = four.sums[3];
    }
    for (; n < job->columns; n++)
        sums[n] = multiply_one(four.row, job->panels + n * four.stride, four.k, start[n]);
}
// NOLINTEND(clang-analyzer-core.*)

static bool multiply(const lw_int16_gemm_job *job) {
    const size_t k = job->k, paired = k > 4 ? job->columns & ~(size_t)1 : 0, pieces = (k - 1) / PIECE + 1;
    uint32_t raised = 0; /* Its top bit is set once a sum is not small. */
    for (size_t row = 0; row < job->rows; row++) {
        const size_t done = (row | 1) < job->rows ? paired : 0;
        for (size_t first = 0, left = done && row % 2 == 0 ? pieces : 0, piece; left; left--, first += piece)
            multiply_piece(job, row, done, first, piece = (k - first) / left);
        if (done < job->columns)
            multiply_row(job, row, done);
        const int32_t *sums = job->sums + row * job->row_step;
        for (size_t n = 0; k == LW_INT16_STRETCH && n < job->columns; n++)
            raised |= (uint32_t)sums[n] + LW_SMALL_SUM;
    }
    return k == LW_INT16_STRETCH && raised >> 31 == 0; /* A shorter stretch is nearly always the last. */
}

/* What weigh_wide_channels keeps on its stack, in this order. A `skip` leads from a line's end to the next.
 */
typedef struct taps_job {
    const uint8_t *input;
    int32_t *sums;
    ptrdiff_t pixel_stride;
    size_t row_step, pixels;
    const int32_t *start;
    const uint8_t *weights;
    size_t down;
    ptrdiff_t input_skip, weights_skip;
    size_t across;
} taps_job;

/* Four channels of some pixels. r8 is the input, r9 the weights, and r10 and r11 their steps from tap to tap.
 */
static LW_ASSEMBLY void weigh_wide_channels(LW_IN_REGISTER const taps_job *job,
                                            LW_IN_REGISTER ptrdiff_t input_step,
                                            LW_IN_REGISTER ptrdiff_t weights_step) {
    // clang-format off
    __asm__("push {r4-r11, lr}\n mov r11, r2\n mov r12, r1\n ldm r0, {r0-r10}\n push {r0-r10}\n"
            "mov r8, r0\n mov r10, r12\n"
            "1: ldr r0, [sp, #20]\n ldm r0, {r0-r3}\n ldrd r9, lr, [sp, #24]\n ldr r12, [sp, #40]\n"
            "2: ldr r6, [r9]\n ldr r4, [r8]\n ldr r5, [r8, #4]\n sxtb16 r7, r6\n sxtb16 r6, r6, ror #8\n"
            "smlabb r0, r4, r7, r0\n add r8, r10\n smlabt r2, r5, r7, r2\n add r9, r11\n"
            "smlatb r1, r4, r6, r1\n subs r12, #1\n smlatt r3, r5, r6, r3\n bne 2b\n"
            "add r4, sp, #32\n ldm r4, {r4, r5, r12}\n add r8, r4\n add r9, r5\n subs lr, #1\n bne 2b\n"
            "ldm sp, {r4-r7, lr}\n stm r5, {r0-r3}\n add r4, r6\n add r5, r7\n mov r8, r4\n"
            "subs lr, #1\n stm sp, {r4-r7, lr}\n bne 1b\n"
            "add sp, #44\n pop {r4-r11, pc}");
    // clang-format on
}

/* The last four channels overlap those before them, if their weights lie side by side. */
static void multiply_taps(const lw_int16_taps_job *job) {
    const size_t across = job->taps[1], channels = job->channels;
    taps_job four = {NULL,
                     NULL,
                     job->pixel_stride,
                     4 * job->row_step,
                     job->pixels,
                     NULL,
                     NULL,
                     job->taps[0],
                     job->input_strides[0] - (ptrdiff_t)across * job->input_strides[1],
                     job->weight_strides[0] - (ptrdiff_t)across * job->weight_strides[1],
                     across};
    for (size_t channel = 0; channel < channels; channel += 4) {
        if (channel + 4 > channels && channel &&
            (channel % LW_TAPS_PANEL || job->panel_bytes == LW_TAPS_PANEL))
            channel = channels - 4;
        four.input = job->input + 2 * channel;
        four.sums = job->sums + channel;
        four.start = job->start + channel;
        four.weights = job->weights + channel / LW_TAPS_PANEL * job->panel_bytes + channel % LW_TAPS_PANEL;
        if (channel + 4 <= channels) {
            weigh_wide_channels(&four, job->input_strides[1], job->weight_strides[1]);
            continue;
        }
        lw_int16_taps_job rest = *job;
        rest.input = four.input, rest.weights = four.weights, rest.start = four.start, rest.sums = four.sums;
        rest.channels -= channel;
        lw_int16_layer_scalar.multiply_taps(&rest);
    }
}

const lw_int16_layer_kernel lw_int16_layer_dsp = {
    .tier = LW_TIER_DSP,
    .gemm_name = "gemm_int16_dsp",
    .taps_name = "depthwise_int16_dsp",
    .panel_columns = 1,
    .k_group = 1,
    .tile_rows = 1,
    .macs_per_ns = 1,
    .multiply = multiply,
    .multiply_taps = multiply_taps,
};
#endif
