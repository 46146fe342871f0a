/* Addition and multiplication, four elements at a time, and tables. */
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

/* `raw` makes q0 from b in q0 and a in q1, both less their zero points. r3 is the factor of a in a sum. */
// clang-format off
#define ALONG_ROW(size, step, centre_b, centre_a, raw)                                               \
    __asm__("push {r4-r11, lr}\n mov r12, r2\n ldrd r2, r3, [r1]\n vdup.32 q2, r2\n vdup.32 q3, r3\n"                      \
            "ldm r0, {r0-r11}\n dlstp.32 lr, r3\n mov r3, r12\n mov r12, #1\n"                        \
            "1: vldr" size ".s32 q0, [r1], #" step "\n" centre_b                                             \
            "vldr" size ".s32 q1, [r0], #" step "\n" centre_a raw RESCALE("q0", "r4", "r5")                  \
            "vadd.i32 q0, q0, r6\n vmax.s32 q0, q0, q2\n vmin.s32 q0, q0, q3\n"                              \
            "vstr" size ".32 q0, [r2], #" step "\n letp lr, 1b\n pop {r4-r11, pc}")
// clang-format on
#define ALONG_BYTES(raw) ALONG_ROW("b", "4", "vadd.i32 q0, q0, r8\n", "vadd.i32 q1, q1, r7\n", raw)
#define ALONG_HALVES(raw) ALONG_ROW("h", "8", "", "", raw)
#define SUM "vshl.s32 q0, r9\n" RESCALE("q0", "r10", "r11") "vmla.s32 q0, q1, r3\n"
#define PRODUCT "vmul.i32 q0, q0, q1\n"

static LW_ASSEMBLY void add_row(LW_IN_REGISTER const row_job *job, LW_IN_REGISTER const int32_t *bounds,
                                LW_IN_REGISTER int32_t factor) {
    ALONG_BYTES(SUM);
}

static LW_ASSEMBLY void multiply_row(LW_IN_REGISTER const row_job *job, LW_IN_REGISTER const int32_t *bounds,
                                     LW_IN_REGISTER int32_t factor) {
    ALONG_BYTES(PRODUCT);
}

static LW_ASSEMBLY void add_wide_row(LW_IN_REGISTER const row_job *job, LW_IN_REGISTER const int32_t *bounds,
                                     LW_IN_REGISTER int32_t factor) {
    ALONG_HALVES(SUM);
}

static LW_ASSEMBLY void multiply_wide_row(LW_IN_REGISTER const row_job *job,
                                          LW_IN_REGISTER const int32_t *bounds,
                                          LW_IN_REGISTER int32_t factor) {
    ALONG_HALVES(PRODUCT);
}

static void combine(const lw_binary_args *args, void (*run_row)(const row_job *, const int32_t *, int32_t),
                    int32_t a_factor) {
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
    /* To subtract b, the whole sum is negated, and its multiplier too. */
    a_factor *= args->a_sign * args->b_sign;
    job.multiplier *= args->b_sign;
    for (int32_t left = args->rows; run_row(&job, &args->low, a_factor), --left;) {
        job.a += args->a.stride;
        job.b += args->b.stride;
        job.output += args->output_stride;
    }
}

void lw_add_routine_helium(const void *args, void *scratch) {
    (void)scratch;
    combine(args, add_row, 1 << 19);
}

void lw_multiply_routine_helium(const void *args, void *scratch) {
    (void)scratch;
    combine(args, multiply_row, 0);
}

void lw_wide_add_routine_helium(const void *args, void *scratch) {
    (void)scratch;
    combine(args, add_wide_row, 1 << 14);
}

void lw_wide_multiply_routine_helium(const void *args, void *scratch) {
    (void)scratch;
    combine(args, multiply_wide_row, 0);
}

static LW_ASSEMBLY void look_up_row(LW_IN_REGISTER const int8_t *input, LW_IN_REGISTER int8_t *output,
                                    LW_IN_REGISTER const int8_t *table, LW_IN_REGISTER int32_t count) {
    __asm__(
        "push {lr}\n dlstp.8 lr, r3\n"
        "1: vldrb.8 q0, [r0], #16\n vldrb.u8 q1, [r2, q0]\n vstrb.8 q1, [r1], #16\n letp lr, 1b\n pop {pc}");
}

void lw_lookup_routine_helium(const void *given, void *scratch) {
    const lw_map_args *args = given;
    (void)scratch;
    for (ptrdiff_t row = 0; row < args->rows; row++)
        look_up_row(args->at.input + row * args->input_stride, args->at.output + row * args->output_stride,
                    args->at.second, args->columns);
}
#endif
