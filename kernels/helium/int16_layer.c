/* Dot products with columns that are contiguous along K, in tail-predicated loops like those of gemm.c.
 * Inputs may be unaligned, so they are loaded as bytes; the loops' predicates still count whole int16. */
#include "kernels/int16_layer.h"

#ifdef LW_WITH_HELIUM
#include "kernels/helium/lanes.h"

/* Two rows, by `pairs` pairs of columns. Registers are scarce, so the steps stay in memory. */
static void multiply_pairs(const lw_int16_gemm_job *job, size_t row, size_t pairs) {
    int32_t *const sums = job->sums + row * job->row_step;
    const size_t advance = (job->k + 7) & ~(size_t)7;
    const struct {
        size_t k, advance, to_next_pair, sums_stride, start_stride;
        const int32_t *end;
    } steps = {job->k,
               advance,
               2 * job->panel_bytes - advance,
               4 * job->row_step - 8,
               4 * job->start_step - 8,
               sums + 2 * pairs};
    const uint8_t *const input = job->input + (ptrdiff_t)row * job->input_stride;
    /* A widening load takes only the low registers. */
    register const uint8_t *column0 __asm__("r1") = job->panels;
    register const uint8_t *column1 __asm__("r3") = job->panels + job->panel_bytes;
    register const int32_t *start __asm__("r5") = job->start + row * job->start_step;
    register const uint8_t *row0 __asm__("r8") = input;
    register const uint8_t *row1 __asm__("r9") = input + job->input_stride;
    register int32_t *out __asm__("r10") = sums;
    register const void *constants __asm__("r11") = &steps;
    __asm__ volatile("1: ldrd r0, r2, [r5], #8\n ldr r4, [r11, #16]\n add r4, r5\n ldrd r4, r6, [r4]\n"
                     "ldrd lr, r12, [r11]\n"
                     "dlstp.16 lr, lr\n"
                     "2: vldrb.8 q0, [r8], #16\n"
                     "vldrb.s16 q2, [r1], #8\n vmlava.s16 r0, q0, q2\n"
                     "vldrb.s16 q3, [r3], #8\n vmlava.s16 r2, q0, q3\n"
                     "vldrb.8 q1, [r9], #16\n vmlava.s16 r4, q1, q2\n vmlava.s16 r6, q1, q3\n"
                     "letp lr, 2b\n"
                     "sub r8, r8, r12, lsl #1\n sub r9, r9, r12, lsl #1\n"
                     "strd r0, r2, [r10], #8\n"
                     "ldrd r0, r2, [r11, #8]\n add r1, r0\n add r3, r0\n"
                     "add r2, r10\n strd r4, r6, [r2]\n"
                     "ldr r0, [r11, #20]\n cmp r10, r0\n bne 1b"
                     : "+r"(column0), "+r"(column1), "+r"(start), "+r"(row0), "+r"(row1), "+r"(out)
                     : "r"(constants)
                     : "r0", "r2", "r4", "r6", "r12", "lr", "q0", "q1", "q2", "q3", "cc", "memory");
}

LW_INLINE void add_row(const uint8_t *row, const uint8_t *first, const uint8_t *second, size_t k,
                       int32_t sums[2]) {
    register int32_t sum0 __asm__("r0") = sums[0];
    register int32_t sum1 __asm__("r2") = sums[1];
    __asm__("dlstp.16 lr, %[k]\n"
            "1: vldrb.8 q0, [%[row]], #16\n"
            "vldrb.s16 q1, [%[first]], #8\n"
            "vmlava.s16 r0, q0, q1\n"
            "vldrb.s16 q2, [%[second]], #8\n"
            "vmlava.s16 r2, q0, q2\n"
            "letp lr, 1b"
            : "+&r"(sum0), "+&r"(sum1), [row] "+&r"(row), [first] "+&l"(first), [second] "+&l"(second)
            : [k] "r"(k)
            : "lr", "q0", "q1", "q2", "memory");
    sums[0] = sum0;
    sums[1] = sum1;
}

/* The columns from `first` on. An odd last one is done twice, and its copy goes to the padding. */
static void multiply_row(const lw_int16_gemm_job *job, size_t row, size_t first) {
    const uint8_t *input = job->input + (ptrdiff_t)row * job->input_stride;
    const int32_t *start = job->start + row * job->start_step;
    int32_t *sums = job->sums + row * job->row_step;
    for (size_t n = first; n < job->columns; n += 2) {
        const uint8_t *weights = job->panels + n * job->panel_bytes;
        int32_t pair[2] = {start[n], start[n + 1]};
        add_row(input, weights, n + 1 < job->columns ? weights + job->panel_bytes : weights, job->k, pair);
        sums[n] = pair[0];
        sums[n + 1] = pair[1];
    }
}

static uint32_t greatest_magnitude(const int32_t *sums, size_t count, uint32_t so_far) {
    __asm__("dlstp.32 lr, %[count]\n"
            "1: vldrw.32 q0, [%[sums]], #16\n vmaxav.s32 %[most], q0\n letp lr, 1b"
            : [most] "+&r"(so_far), [sums] "+&r"(sums)
            : [count] "r"(count)
            : "lr", "q0", "memory");
    return so_far;
}

static bool multiply(const lw_int16_gemm_job *job) {
    const size_t pairs = job->columns / 2, paired_rows = pairs ? job->rows & ~(size_t)1 : 0;
    uint32_t most = 0;
    for (size_t row = 0; row < job->rows; row++) {
        if (row < paired_rows && row % 2 == 0)
            multiply_pairs(job, row, pairs);
        if (row >= paired_rows || job->columns % 2)
            multiply_row(job, row, row < paired_rows ? 2 * pairs : 0);
        most = greatest_magnitude(job->sums + row * job->row_step, job->columns, most);
    }
    return most < LW_SMALL_SUM;
}

/* Eight channels of one pixel. Even and odd channels are summed apart, and the store interleaves them again.
 */
LW_INLINE void multiply_pixel(const lw_int16_taps_job *job, const uint8_t *input, const uint8_t *weights,
                              size_t channel, int32_t *sums) {
    size_t down = job->taps[0];
    const ptrdiff_t across = (ptrdiff_t)job->taps[1];
    __asm__ volatile("vld20.32 {q0, q1}, [%[start]]\n vld21.32 {q0, q1}, [%[start]]\n"
                     "vctp.16 %[count]\n"
                     "1: dls lr, %[across]\n"
                     "2: vpstt\n vldrbt.8 q2, [%[input]]\n vldrbt.s16 q3, [%[weights]]\n"
                     "add %[input], %[input_step]\n add %[weights], %[weight_step]\n"
                     "vmullb.s16 q4, q2, q3\n vadd.i32 q0, q0, q4\n"
                     "vmullt.s16 q4, q2, q3\n vadd.i32 q1, q1, q4\n le lr, 2b\n"
                     "add %[input], %[input_line]\n add %[weights], %[weight_line]\n"
                     "subs %[down], #1\n bne 1b\n"
                     "vst20.32 {q0, q1}, [%[sums]]\n vst21.32 {q0, q1}, [%[sums]]"
                     : [input] "+&r"(input), [weights] "+&l"(weights), [down] "+&r"(down)
                     : [start] "r"(job->start + channel), [sums] "r"(sums), [across] "r"(across),
                       [count] "r"(job->channels - channel), [input_step] "r"(job->input_strides[1]),
                       [weight_step] "r"(job->weight_strides[1]),
                       [input_line] "r"(job->input_strides[0] - across * job->input_strides[1]),
                       [weight_line] "r"(job->weight_strides[0] - across * job->weight_strides[1])
                     : "lr", "q0", "q1", "q2", "q3", "q4", LW_PREDICATE, "cc", "memory");
}

static void multiply_taps(const lw_int16_taps_job *given) {
    const lw_int16_taps_job job = *given;
    for (size_t channel = 0; channel < job.channels; channel += 8) {
        const uint8_t *weights =
            job.weights + channel / LW_TAPS_PANEL * job.panel_bytes + channel % LW_TAPS_PANEL;
        for (size_t pixel = 0; pixel < job.pixels; pixel++)
            multiply_pixel(&job, job.input + (ptrdiff_t)pixel * job.pixel_stride + 2 * channel, weights,
                           channel, job.sums + pixel * job.row_step + channel);
    }
}

const lw_int16_layer_kernel lw_int16_layer_helium = {
    LW_TIER_HELIUM, "gemm_int16_helium", "depthwise_int16_helium", 1, 1, 2, 1, multiply, multiply_taps};
#endif
