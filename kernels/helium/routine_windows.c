/* Depthwise layers and pools, straight from the image. */
#include "kernels/routines.h"

#ifdef LW_WITH_HELIUM
#include "kernels/dsp/lanes.h"

/* What weigh_run keeps on its stack, in this order. A `skip` leads from a line's end to the next one's start.
 */
typedef struct depthwise_job {
    int32_t one, zero_point, pixel_step, output_stride; /* For each pixel. */
    const int8_t *output_end;
    int32_t down;
    const int8_t *input; /* For each eight channels. */
    int8_t *output;
    const int8_t *weights;
    const int32_t *offsets, *scales;
    int32_t scale_step, left;
    int32_t channels, across, less_zero, input_skip, weights_skip; /* These stay in r8 to r12. */
} depthwise_job;

/* Eight channels at a time, along the run. Their loads widen them to 16 bits, and q0 sums the even ones and
 * q1 the odd. The last eight may overlap those before them. */
static LW_ASSEMBLY void weigh_run(LW_IN_REGISTER const depthwise_job *job,
                                  LW_IN_REGISTER const int32_t *bounds) {
    // clang-format off
    __asm__("push {r4-r11, lr}\n vpush {d8-d15}\n"
            "ldrd r2, r3, [r1]\n vdup.16 q6, r2\n vdup.16 q7, r3\n"
            "add lr, r0, #52\n ldm r0, {r0-r12}\n push {r0-r12}\n"
            "mov r3, r6\n mov r2, r7\n mov r5, r8\n mov r6, r9\n mov r7, r10\n ldm lr, {r8-r12}\n"
            "1: mov r0, r3\n vld20.32 {q0, q1}, [r6]\n mov r1, r5\n vld21.32 {q0, q1}, [r6]\n"
            "ldr r4, [sp, #20]\n"
            "2: dls lr, r9\n"
            "3: vldrb.s16 q2, [r0]\n vadd.i16 q2, q2, r10\n vldrb.s16 q3, [r1]\n"
            "vmullb.s16 q4, q2, q3\n vadd.i32 q0, q0, q4\n add r0, r8\n"
            "vmullt.s16 q5, q2, q3\n add r1, r8\n vadd.i32 q1, q1, q5\n le lr, 3b\n"
            "add r0, r11\n add r1, r12\n subs r4, #1\n bne 2b\n"
            "vld40.32 {q2, q3, q4, q5}, [r7]\n vld41.32 {q2, q3, q4, q5}, [r7]\n"
            "vld42.32 {q2, q3, q4, q5}, [r7]\n vld43.32 {q2, q3, q4, q5}, [r7]\n"
            "ldm sp, {r0, r1, r4, lr}\n"
            "vqrdmulh.s32 q0, q0, q2\n add r3, r4\n vqdmlah.s32 q0, q0, r0\n vrshl.s32 q0, q0, q3\n"
            "vqrdmulh.s32 q1, q1, q4\n vqmovnb.s32 q0, q0\n vqdmlah.s32 q1, q1, r0\n vrshl.s32 q1, q1, q5\n"
            "ldr r4, [sp, #16]\n vqmovnt.s32 q0, q1\n"
            "vqadd.s16 q0, q0, r1\n vmax.s16 q0, q0, q6\n vmin.s16 q0, q0, q7\n vstrb.16 q0, [r2]\n"
            "add r2, lr\n cmp r2, r4\n bne 1b\n"
            /* On by r1 channels, which is 8 or what is left. */
            "ldrd r0, r1, [sp, #44]\n subs r2, r1, #8\n it gt\n movgt r1, #8\n cmp r1, #0\n ble 4f\n"
            "str r2, [sp, #48]\n add r4, r1\n str r4, [sp, #16]\n"
            "ldrd r3, r2, [sp, #24]\n add r3, r1\n add r2, r1\n strd r3, r2, [sp, #24]\n"
            "add r5, r1\n add r6, r6, r1, lsl #2\n mla r7, r0, r1, r7\n b 1b\n"
            "4: add sp, #52\n vpop {d8-d15}\n pop {r4-r11, pc}");
    // clang-format on
}

static void weigh_taps(const lw_window_args *args, const lw_window_run *run, void *state) {
    const lw_dense_args *dense = &args->dense;
    const int32_t channels = dense->columns;
    const depthwise_job job = {.one = 1,
                               .zero_point = dense->zero_point,
                               .pixel_step = run->pixel_step,
                               .output_stride = dense->output_stride,
                               .output_end = run->output + (ptrdiff_t)run->pixels * dense->output_stride,
                               .down = run->down,
                               .input = run->input,
                               .output = run->output,
                               .weights = dense->at.second + (ptrdiff_t)run->first_tap * channels,
                               .offsets = dense->at.offsets,
                               .scales = dense->at.scales,
                               .scale_step = dense->scale_step,
                               .left = channels - LW_HELIUM_CHANNELS,
                               .channels = channels,
                               .across = run->across,
                               .less_zero = -dense->input_zero,
                               .input_skip = run->line_step - run->across * channels,
                               .weights_skip = (args->x.kernel - run->across) * channels};
    (void)state;
    weigh_run(&job, &dense->low);
}

void lw_depthwise_routine_helium(const void *args, void *scratch) {
    lw_slide_depthwise(args, weigh_taps, scratch);
}

/* Reduces the windows of a run, `lanes` channels or `step` bytes at a time, in q0. q2 and q3 are the bounds.
 * r5 to r10 hold the run from its `pixels` on, with r9 made the step from a line's end to the next line. */
#define POOL_RUN(bits, lanes, size, step, start, load, tap, finish)                                          \
    __asm__("vpush {d8-d11}\n push {r2, r4-r11, lr}\n"                                                       \
            "ldrd r2, r3, [r0, %[low]]\n vdup." bits " q2, r2\n vdup." bits " q3, r3\n"                      \
            "ldr r11, [r0, %[columns]]\n ldr r12, [r0, %[stride]]\n"                                         \
            "ldm r1, {r0-r2, r5-r10}\n mls r9, r7, r10, r9\n push {r0, r1, r5, r6}\n"                        \
            "1: vctp." bits " r11\n"                                                                         \
            "2: mov r2, r0\n ldr r6, [sp, #12]\n" start "3: dls lr, r7\n"                                    \
            "4: vpst\n" load " q1, [r2]\n add r2, r10\n" tap "le lr, 4b\n"                                   \
            "add r2, r9\n subs r6, #1\n bne 3b\n" finish "vmax.s" bits " q0, q0, q2\n"                       \
            "vmin.s" bits " q0, q0, q3\n vpst\n vstr" size "t." bits " q0, [r1]\n"                           \
            "add r0, r8\n add r1, r12\n subs r5, #1\n bne 2b\n"                                              \
            "ldm sp, {r0, r1, r5}\n adds r0, #" step "\n adds r1, #" step "\n strd r0, r1, [sp]\n"           \
            "subs r11, #" lanes "\n bgt 1b\n"                                                                \
            "add sp, #16\n pop {r2, r4-r11, lr}\n vpop {d8-d11}\n bx lr"                                     \
            :                                                                                                \
            : [low] LW_FIELD(lw_dense_args, low), [columns] LW_FIELD(lw_dense_args, columns),                \
              [stride] LW_FIELD(lw_dense_args, output_stride))

static LW_ASSEMBLY void take_greatest(LW_IN_REGISTER const lw_window_args *args,
                                      LW_IN_REGISTER const lw_window_run *run, LW_IN_REGISTER void *state) {
    POOL_RUN("8", "16", "b", "16", "vmov.i8 q0, #0x80\n", "vldrbt.8", "vmax.s8 q0, q0, q1\n", "");
}

/* The sums fit 16 bits. The reciprocal is a little over 2^31 / taps, which takes a tie away from zero and is
 * too little to move any other quotient past a half. */
static LW_ASSEMBLY void average_run(LW_IN_REGISTER const lw_window_args *args,
                                    LW_IN_REGISTER const lw_window_run *run,
                                    LW_IN_REGISTER uint32_t reciprocal) {
    POOL_RUN("16", "8", "b", "8", "vmov.i16 q0, #0\n", "vldrbt.s16", "vadd.i16 q0, q0, q1\n",
             "ldr r3, [sp, #16]\n vmovlt.s16 q1, q0\n vqrdmulh.s32 q1, q1, r3\n"
             "vmovlb.s16 q0, q0\n vqrdmulh.s32 q0, q0, r3\n vmovnt.i32 q0, q1\n");
}

static LW_ASSEMBLY void take_wide_greatest(LW_IN_REGISTER const lw_window_args *args,
                                           LW_IN_REGISTER const lw_window_run *run,
                                           LW_IN_REGISTER void *state) {
    POOL_RUN("16", "8", "h", "16", "vmov.i16 q0, #0x8000\n", "vldrht.16", "vmax.s16 q0, q0, q1\n", "");
}

/* q0 sums the even channels, and q4 the odd ones. Up to 128 taps, the reciprocal is still near enough. */
static LW_ASSEMBLY void average_wide_run(LW_IN_REGISTER const lw_window_args *args,
                                         LW_IN_REGISTER const lw_window_run *run,
                                         LW_IN_REGISTER uint32_t reciprocal) {
    POOL_RUN("16", "8", "h", "16", "vmov.i32 q0, #0\n vmov.i32 q4, #0\n", "vldrht.16",
             "vmovlb.s16 q5, q1\n vadd.i32 q0, q0, q5\n vmovlt.s16 q1, q1\n vadd.i32 q4, q4, q1\n",
             "ldr r3, [sp, #16]\n vqrdmulh.s32 q4, q4, r3\n vqrdmulh.s32 q0, q0, r3\n vmovnt.i32 q0, q4\n");
}

LW_INLINE uint32_t reciprocal_of(const lw_window_run *run) {
    const uint32_t taps = (uint32_t)(run->down * run->across);
    return taps == 1 ? INT32_MAX : 0x80000000U / taps + 1;
}

static void take_average(const lw_window_args *args, const lw_window_run *run, void *state) {
    (void)state;
    average_run(args, run, reciprocal_of(run));
}

static void take_wide_average(const lw_window_args *args, const lw_window_run *run, void *state) {
    (void)state;
    average_wide_run(args, run, reciprocal_of(run));
}

void lw_wide_max_pool_routine_helium(const void *args, void *scratch) {
    lw_slide_windows(args, take_wide_greatest, scratch);
}

void lw_wide_average_pool_routine_helium(const void *args, void *scratch) {
    lw_slide_windows(args, take_wide_average, scratch);
}

void lw_max_pool_routine_helium(const void *args, void *scratch) {
    lw_slide_windows(args, take_greatest, scratch);
}

void lw_average_pool_routine_helium(const void *args, void *scratch) {
    lw_slide_windows(args, take_average, scratch);
}
#endif
