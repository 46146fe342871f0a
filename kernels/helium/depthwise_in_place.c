/* Eight channels at a time, widened to 16 bits by their loads. Even and odd channels are summed apart, and
 * the store interleaves them again. */
#include "kernels/depthwise_in_place.h"

#ifdef LW_WITH_HELIUM
#include "kernels/helium/lanes.h"

/* What the loops read from memory. A `next` step leads from the end of an inner loop to its next start. */
typedef struct steps {
    size_t down, across;
    ptrdiff_t input_next_line, weights_next_line;
    ptrdiff_t input_next_pixel, sums_next_pixel;
    const int8_t *weights;
    const int32_t *offsets;
} steps;

/* q0 and q1 are the sums, q2 the weights' zero points; `load` widens with or without a sign. Lanes past the
 * last channel load zeros, and their sums go to the row's padding. */
#define OVER_PIXELS(load)                                                                                    \
    __asm__ volatile("vld20.32 {q2, q3}, [%[zeros]]\n vld21.32 {q2, q3}, [%[zeros]]\n vmovnt.i32 q2, q3\n"   \
                     "vctp.16 %[count]\n"                                                                    \
                     "1: ldrd r4, r6, [%[steps], #24]\n"                                                     \
                     "vld20.32 {q0, q1}, [r6]\n vld21.32 {q0, q1}, [r6]\n"                                   \
                     "ldrd %[zeros], %[count], [%[steps]]\n"                                                 \
                     "2: dls lr, %[count]\n"                                                                 \
                     "3: vpstt\n vldrbt." load " q3, [%[input]]\n vldrbt.s16 q4, [r4]\n"                     \
                     "add %[input], %[input_step]\n add r4, %[weight_step]\n"                                \
                     "vsub.i16 q3, q3, %[zero]\n vsub.i16 q4, q4, q2\n"                                      \
                     "vmullb.s16 q5, q3, q4\n vadd.i32 q0, q0, q5\n"                                         \
                     "vmullt.s16 q5, q3, q4\n vadd.i32 q1, q1, q5\n le lr, 3b\n"                             \
                     "ldrd r6, lr, [%[steps], #8]\n add %[input], r6\n add r4, lr\n"                         \
                     "subs %[zeros], #1\n bne 2b\n"                                                          \
                     "vst20.32 {q0, q1}, [%[sums]]\n vst21.32 {q0, q1}, [%[sums]]\n"                         \
                     "ldrd r6, lr, [%[steps], #16]\n add %[input], r6\n add %[sums], lr\n"                   \
                     "subs %[pixels], #1\n bne 1b"                                                           \
                     : [input] "+&l"(input), [sums] "+&r"(sums), [pixels] "+&r"(pixels),                     \
                       [zeros] "+&r"(zeros), [count] "+&r"(count)                                            \
                     : [steps] "r"(loop), [zero] "r"(job->input_zero),                                       \
                       [input_step] "r"(job->input_strides[1]), [weight_step] "r"(job->weight_strides[1])    \
                     : "r4", "r6", "lr", "q0", "q1", "q2", "q3", "q4", "q5", LW_PREDICATE, "cc", "memory")

static __attribute__((noinline)) void run_channels(const lw_in_place_job *job, const steps *loop,
                                                   size_t channel) {
    const uint8_t *input = job->input + channel;
    const int32_t *zeros = job->weight_zeros + channel;
    int32_t *sums = job->sums + channel;
    size_t pixels = job->pixels, count = job->channels - channel;
    if (job->signed_input)
        OVER_PIXELS("s16");
    else
        OVER_PIXELS("u16");
}

static void run(const lw_in_place_job *job) {
    const ptrdiff_t down = (ptrdiff_t)job->taps[0], across = (ptrdiff_t)job->taps[1];
    steps loop = {job->taps[0],
                  job->taps[1],
                  job->input_strides[0] - across * job->input_strides[1],
                  job->weight_strides[0] - across * job->weight_strides[1],
                  job->pixel_stride - down * job->input_strides[0],
                  (ptrdiff_t)(4 * job->row_step),
                  job->weights,
                  job->offsets};
    for (size_t channel = 0; channel < job->channels; channel += 8, loop.weights += 8, loop.offsets += 8)
        run_channels(job, &loop, channel);
}

const lw_in_place_kernel lw_depthwise_in_place_helium = {LW_TIER_HELIUM, "depthwise_helium", run};
#endif
