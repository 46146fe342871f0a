/* Dot products of rows with columns that are contiguous along K, which is how TFLite stores weights. A
 * tail-predicated loop takes any K and reads nothing past it. It is assembly because GCC 12 makes no such
 * loops, and moves every accumulator through an even register of its own choice. */
#include "kernels/gemm.h"

#ifdef LW_WITH_HELIUM
#include <arm_mve.h>

/* Two rows by two columns at a time. Each load overlaps a multiplication, which keeps both halves of a
 * dual-beat core busy. `pairs` is at least 1, and so is K. */
static void multiply_pairs(const lw_gemm_job *job, const uint8_t *input, int32_t *sums, size_t pairs) {
    /* Registers are scarce, so the loop over columns keeps these in memory. */
    const size_t advance = (job->k + 15) & ~(size_t)15;
    struct {
        size_t k, advance, to_next_pair, sums_stride;
        const int32_t *end;
    } steps = {job->k, advance, 2 * job->panel_bytes - advance, (size_t)job->sink.stride - 8,
               sums + 2 * pairs};
    register const uint8_t *row0 __asm__("r1") = input;
    register const uint8_t *row1 __asm__("r3") = input + job->input_stride;
    register const uint8_t *column0 __asm__("r5") = job->panels;
    register const uint8_t *column1 __asm__("r8") = job->panels + job->panel_bytes;
    register const int32_t *offsets __asm__("r9") = job->sink.offsets;
    register int32_t *out __asm__("r10") = sums;
    register const void *constants __asm__("r11") = &steps;
    __asm__ volatile("1: ldrd r0, r2, [r9], #8\n"
                     "mov r4, r0\n"
                     "mov r6, r2\n"
                     "ldrd lr, r12, [r11]\n"
                     "dlstp.8 lr, lr\n"
                     "2: vldrb.8 q0, [r1], #16\n"
                     "vldrb.8 q2, [r5], #16\n"
                     "vmlava.s8 r0, q0, q2\n"
                     "vldrb.8 q3, [r8], #16\n"
                     "vmlava.s8 r2, q0, q3\n"
                     "vldrb.8 q1, [r3], #16\n"
                     "vmlava.s8 r4, q1, q2\n"
                     "vmlava.s8 r6, q1, q3\n"
                     "letp lr, 2b\n"
                     "sub r1, r12\n"
                     "sub r3, r12\n"
                     "strd r0, r2, [r10], #8\n"
                     "ldrd r0, r2, [r11, #8]\n"
                     "add r5, r0\n"
                     "add r8, r0\n"
                     "add r2, r10\n"
                     "strd r4, r6, [r2]\n"
                     "ldr r0, [r11, #16]\n"
                     "cmp r10, r0\n"
                     "bne 1b"
                     : "+r"(row0), "+r"(row1), "+r"(column0), "+r"(column1), "+r"(offsets), "+r"(out)
                     : "r"(constants)
                     : "r0", "r2", "r4", "r6", "r12", "lr", "q0", "q1", "q2", "q3", "cc", "memory");
}

/* One vector against two others. */
LW_INLINE void dot_two(const uint8_t *shared, const uint8_t *first, const uint8_t *second, size_t k,
                       int32_t sums[2]) {
    register int32_t sum0 __asm__("r0") = sums[0];
    register int32_t sum1 __asm__("r2") = sums[1];
    __asm__("wlstp.8 lr, %[k], 2f\n"
            "1: vldrb.8 q0, [%[shared]], #16\n"
            "vldrb.8 q1, [%[first]], #16\n"
            "vmlava.s8 r0, q0, q1\n"
            "vldrb.8 q2, [%[second]], #16\n"
            "vmlava.s8 r2, q0, q2\n"
            "letp lr, 1b\n"
            "2:"
            : "+&r"(sum0), "+&r"(sum1), [shared] "+&r"(shared), [first] "+&r"(first), [second] "+&r"(second)
            : [k] "r"(k)
            : "lr", "q0", "q1", "q2", "memory");
    sums[0] = sum0;
    sums[1] = sum1;
}

/* The columns from `first` on, of one row. An odd last column is done twice. */
static void multiply_row(const lw_gemm_job *given, const uint8_t *input, int32_t *sums, size_t first) {
    const size_t columns = given->columns, k = given->k, stride = given->panel_bytes;
    const int32_t *offsets = given->sink.offsets;
    const uint8_t *weights = given->panels + first * stride;
    for (size_t column = first; column < columns; column += 2, weights += 2 * stride) {
        int32_t pair[2] = {offsets[column], offsets[column + 1]};
        dot_two(input, weights, column + 1 < columns ? weights + stride : weights, k, pair);
        sums[column] = pair[0];
        sums[column + 1] = pair[1];
    }
}

/* The sink is always raw, and its rows are padded. */
static void multiply(const lw_gemm_job *job) {
    const size_t pairs = job->k ? job->columns / 2 : 0, paired_rows = pairs ? job->rows & ~(size_t)1 : 0;
    for (size_t row = 0; row < job->rows; row++) {
        const uint8_t *input = job->input + (ptrdiff_t)row * job->input_stride;
        int32_t *sums = (int32_t *)(job->sink.data + (ptrdiff_t)row * job->sink.stride);
        if (row < paired_rows && row % 2 == 0)
            multiply_pairs(job, input, sums, pairs);
        if (row >= paired_rows || job->columns % 2)
            multiply_row(job, input, sums, row < paired_rows ? 2 * pairs : 0);
    }
}

static void flip_rows(const lw_byte_rows *rows, uint8_t *packed, size_t stride) {
    const uint8x16_t flip = vdupq_n_u8(rows->flip);
    for (size_t row = 0; row < rows->count; row++) {
        const uint8_t *source = rows->data + (ptrdiff_t)row * rows->stride;
        for (size_t k = 0; k < rows->k; k += 16) {
            const mve_pred16_t live = vctp8q(rows->k - k);
            vstrbq_p_u8(packed + row * stride + k, veorq(vldrbq_z_u8(source + k, live), flip), live);
        }
    }
}

const lw_gemm_kernel lw_gemm_2x2_helium = {
    .features = LW_FEATURES(HELIUM),
    .name = "gemm_2x2_helium",
    .tile_rows = 2,
    .tile_columns = 2,
    .panel_columns = 1,
    .k_group = 1,
    .signed_input = true,
    .rows_in_place = true,
    .k_align = 1,
    .bytes_per_k = 1,
    .pack_rows = flip_rows,
    .multiply = multiply,
};

/* Flipping the top bit is the same as reading a signed byte and adding 128. */
static void sum_rows(const lw_byte_rows *given, int32_t *sums) {
    const lw_byte_rows rows = *given;
    for (size_t row = 0; row < rows.count; row++) {
        const uint8_t *next = rows.data + (ptrdiff_t)row * rows.stride;
        register size_t sum __asm__("r0") = rows.k * rows.flip;
#define SUM_LOOP(type)                                                                                       \
    __asm__("wlstp.8 lr, %2, 2f\n"                                                                           \
            "1: vldrb.8 q0, [%1], #16\n"                                                                     \
            "vaddva." type " r0, q0\n"                                                                       \
            "letp lr, 1b\n"                                                                                  \
            "2:"                                                                                             \
            : "+&r"(sum), "+&r"(next)                                                                        \
            : "r"(rows.k)                                                                                    \
            : "lr", "q0", "memory")
        if (rows.flip)
            SUM_LOOP("s8");
        else
            SUM_LOOP("u8");
        sums[row] = (int32_t)sum;
    }
}

const lw_row_sums_kernel lw_row_sums_helium = {LW_TIER_HELIUM, sum_rows};
#endif
