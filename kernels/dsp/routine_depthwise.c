/* Depthwise layers, four channels at a time, straight from the image. */
#include "kernels/routines.h"

#ifdef LW_WITH_DSP
#include "kernels/dsp/lanes.h"

/* What weigh_channels keeps on its stack, in this order. */
typedef struct channels_job {
    int32_t input_line, weights_line, last_tap; /* The last is an offset from a line's first tap. */
    const int8_t *input;
    int8_t *output;
    int32_t pixel_step, output_stride, zero;
    const int32_t *scales;
    const int8_t *output_end;
    const int32_t *offsets;
    const int8_t *weights;
    int32_t down;
} channels_job;

/* Four channels of a run of pixels. Within a line, one offset (r9) serves the input (r10) and the weights. */
static LW_ASSEMBLY void weigh_channels(LW_IN_REGISTER const channels_job *job,
                                       LW_IN_REGISTER uint32_t less_zero, LW_IN_REGISTER int32_t channels) {
    // clang-format off
    __asm__("push {r4-r11, lr}\n"
            "mov r8, r1\n mov r12, r2\n"
            "add r1, r0, #32\n ldm r1, {r1-r5}\n push {r1-r5}\n ldm r0, {r0-r7}\n push {r0-r7}\n"
            "mov r10, r3\n"
            "1: ldr r0, [sp, #40]\n ldm r0, {r0-r3}\n ldrd r11, lr, [sp, #44]\n ldr r9, [sp, #8]\n"
            "2: ldr r4, [r10, r9]\n ldr r5, [r11, r9]\n"
            "sxtab16 r6, r8, r4\n sxtb16 r7, r5\n smlabb r0, r6, r7, r0\n smlatt r2, r6, r7, r2\n"
            "sxtab16 r6, r8, r4, ror #8\n sxtb16 r7, r5, ror #8\n"
            "smlabb r1, r6, r7, r1\n smlatt r3, r6, r7, r3\n"
            "subs r9, r12\n bge 2b\n"
            "ldm sp, {r4, r5, r9}\n add r10, r4\n add r11, r5\n subs lr, #1\n bne 2b\n"
            "ldrd r9, r10, [sp, #28]\n ldm r10!, {r4-r7}\n"
            LW_REQUANTIZE("r0", "r4", "r5", "r9") LW_REQUANTIZE("r1", "r6", "r7", "r9")
            "ldm r10, {r4-r7}\n"
            LW_REQUANTIZE("r2", "r4", "r5", "r9") LW_REQUANTIZE("r3", "r6", "r7", "r9")
            "ldrd r10, r4, [sp, #12]\n ldrd r5, r6, [sp, #20]\n ldr r7, [sp, #36]\n"
            "strb r0, [r4]\n strb r1, [r4, #1]\n strb r2, [r4, #2]\n strb r3, [r4, #3]\n"
            "add r10, r5\n add r4, r6\n strd r10, r4, [sp, #12]\n cmp r4, r7\n bne 1b\n"
            "add sp, #52\n pop {r4-r11, pc}");
    // clang-format on
}

/* The last four channels may overlap those before them. */
static void weigh_taps(const lw_window_args *args, const lw_window_run *run, void *state) {
    const lw_dense_args *dense = &args->dense;
    const int32_t channels = dense->columns, last = channels - LW_DSP_CHANNELS;
    const int8_t *weights = dense->at.second + (ptrdiff_t)run->first_tap * channels;
    const uint32_t less_zero = lw_twice(-dense->input_zero);
    const ptrdiff_t output_bytes = (ptrdiff_t)run->pixels * dense->output_stride;
    channels_job job;
    (void)state;
    job.input_line = run->line_step;
    job.weights_line = args->x.kernel * channels;
    job.last_tap = (run->across - 1) * channels;
    job.pixel_step = run->pixel_step;
    job.output_stride = dense->output_stride;
    job.zero = 2 * dense->zero_point + 1;
    job.down = run->down;
    for (ptrdiff_t channel = 0;;
         channel = channel + LW_DSP_CHANNELS < last ? channel + LW_DSP_CHANNELS : last) {
        job.input = run->input + channel;
        job.output = run->output + channel;
        job.output_end = job.output + output_bytes;
        job.scales = dense->at.scales + channel * (dense->scale_step >> 2);
        job.offsets = dense->at.offsets + channel;
        job.weights = weights + channel;
        weigh_channels(&job, less_zero, channels);
        if (channel == last)
            break;
    }
    LW_CLAMP_OUTPUT(dense, run->output, run->pixels);
}

void lw_depthwise_routine_dsp(const void *args, void *scratch) {
    lw_slide_depthwise(args, weigh_taps, scratch);
}
#endif
