/* Addition and multiplication, four elements at a time. */
#include "kernels/routines.h"

#ifdef LW_WITH_HELIUM
#include "kernels/dsp/lanes.h"

/* The registers of the loop over a row, from r0 on. */
typedef struct row_job {
    const int8_t *a, *b;
    int8_t *output;
    int32_t columns, multiplier, exponent, zero_point, a_offset, b_offset, b_shift, b_multiplier, b_exponent;
} row_job;

/* `vqdmlah` by 1, in r12, takes 1 off the negative lanes, so that their ties round away from zero. */
#define RESCALE(values, multiplier, exponent)                                                                \
    "vqrdmulh.s32 " values ", " values ", " multiplier "\n vqdmlah.s32 " values ", " values ", r12\n"        \
    "vrshl.s32 " values ", " exponent "\n"

/* `raw` makes q0 from b in q0 and a in q1, both less their zero points. */
#define ALONG_ROW(raw)                                                                                       \
    __asm__("push {r4-r11, lr}\n ldrd r2, r3, [r1]\n vdup.32 q2, r2\n vdup.32 q3, r3\n"                      \
            "ldm r0, {r0-r11}\n mov r12, #1\n dlstp.32 lr, r3\n mov r3, #0x80000\n"                          \
            "1: vldrb.s32 q0, [r1], #4\n vadd.i32 q0, q0, r8\n"                                              \
            "vldrb.s32 q1, [r0], #4\n vadd.i32 q1, q1, r7\n" raw RESCALE(                                    \
                "q0", "r4", "r5") "vadd.i32 q0, q0, r6\n vmax.s32 q0, q0, q2\n vmin.s32 q0, q0, q3\n"        \
                                  "vstrb.32 q0, [r2], #4\n letp lr, 1b\n pop {r4-r11, pc}")

static LW_ASSEMBLY void add_row(LW_IN_REGISTER const row_job *job, LW_IN_REGISTER const int32_t *bounds) {
    ALONG_ROW("vshl.s32 q0, r9\n" RESCALE("q0", "r10", "r11") "vmla.s32 q0, q1, r3\n");
}

static LW_ASSEMBLY void multiply_row(LW_IN_REGISTER const row_job *job,
                                     LW_IN_REGISTER const int32_t *bounds) {
    ALONG_ROW("vmul.i32 q0, q0, q1\n");
}

static void combine(const lw_binary_args *args, void (*run_row)(const row_job *, const int32_t *)) {
    row_job job = {args->at.input,
                   args->at.second,
                   args->at.output,
                   args->columns,
                   args->multiplier,
                   args->exponent,
                   args->zero_point,
                   args->a.flip - args->a.zero,
                   args->b.flip - args->b.zero,
                   args->b_shift,
                   args->b_multiplier,
                   args->b_exponent};
    for (int32_t left = args->rows; run_row(&job, &args->low), --left;) {
        job.a += args->a.stride;
        job.b += args->b.stride;
        job.output += args->output_stride;
    }
}

void lw_add_routine_helium(const void *args, void *scratch) {
    (void)scratch;
    combine(args, add_row);
}

void lw_multiply_routine_helium(const void *args, void *scratch) {
    (void)scratch;
    combine(args, multiply_row);
}
#endif
