#include "kernels/routines.h"

#ifdef LW_WITH_HELIUM
#include "kernels/dsp/lanes.h"
#include "kernels/helium/lanes.h"

#define OF_TIER(name) name##_helium
#define COPY lw_copy_routine_helium

enum { LANES = 4 };
typedef int32x4_t ints;
typedef mve_pred16_t lanes;

LW_INLINE lanes first_lanes(int32_t count) {
    return __builtin_constant_p(count) && count >= LANES ? 0xffff : vctp32q((uint32_t)count);
}

LW_INLINE ints load(uint32_t dtype, const void *source, lanes live) {
    if (dtype == LW_INT8)
        return vldrbq_z_s32(source, live);
    if (dtype == LW_INT16)
        return vldrhq_z_s32(source, live);
    if (dtype == LW_INT32)
        return __builtin_constant_p(live) && live == 0xffff ? vldrwq_s32(source) : vldrwq_z_s32(source, live);
    return vreinterpretq_s32_u32(vldrbq_z_u32(source, live));
}

LW_INLINE void store(uint32_t dtype, void *target, ints values, lanes live) {
    if (dtype == LW_INT16)
        vstrhq_p_s32(target, values, live);
    else if (dtype == LW_INT32)
        vstrwq_p_s32(target, values, live);
    else
        vstrbq_p_s32(target, values, live);
}

#define spread vdupq_n_s32
#define greater vmaxq_s32
#define lesser vminq_s32
#define add_saturating vqaddq_n_s32
#define wrapping_product vmulq_s32
#define wrapping_difference vsubq_s32
#define add_lanes vaddvaq_p_s32
#define greatest_lane vmaxvq_p_s32

LW_INLINE ints where_negative(ints values, ints then, ints otherwise) {
    return vpselq_s32(then, otherwise, vcmpltq_n_s32(values, 0));
}

LW_INLINE ints look_up_words(const int32_t *table, ints indices) {
    return vldrwq_gather_shifted_offset_s32(table, vreinterpretq_u32_s32(indices));
}

LW_INLINE ints look_up_halves(const uint16_t *table, ints indices) {
    return vreinterpretq_s32_u32(vldrhq_gather_shifted_offset_u32(table, vreinterpretq_u32_s32(indices)));
}

/* In general registers, since there are too few vector ones. */
typedef struct rescaler {
    int32_t multiplier, exponent;
} rescaler;

LW_INLINE rescaler rescaler_of(const int32_t pair[2]) {
    return (rescaler){pair[0], pair[1]};
}

/* `vqdmlah` by 1 takes 1 off the negative lanes, so that their ties round away from zero. */
LW_INLINE ints rescale(ints values, rescaler by) {
    if (by.exponent >= 0)
        return vqrdmulhq_n_s32(vqshlq_r_s32(values, by.exponent), by.multiplier);
    const ints high = vqrdmulhq_n_s32(values, by.multiplier);
    return vrshlq_n_s32(vqdmlahq_n_s32(high, high, 1), by.exponent);
}

/* One rounding is that of the shift right, where there is one, after a product that is rounded down. */
LW_INLINE ints rescale_each(ints values, const int32_t *pairs, bool rounds_once) {
    const int32x4x2_t pair = vld2q_s32(pairs);
    const ints left = greater(pair.val[1], spread(0)), right = pair.val[1] - left,
               raised = vqshlq_s32(values, left);
    if (!rounds_once)
        return lw_round_twice(raised, pair.val[0], right);
    return vrshlq_s32(
        where_negative(right, vqdmulhq_s32(raised, pair.val[0]), vqrdmulhq_s32(raised, pair.val[0])), right);
}

LW_INLINE void shift_down(int8_t *data, ptrdiff_t by, ptrdiff_t bytes) {
    const int8_t *source = data + by;
    __asm__ volatile("wlstp.8 lr, %2, 2f\n"
                     "1: vldrb.8 q0, [%0], #16\n vstrb.8 q0, [%1], #16\n letp lr, 1b\n 2:"
                     : "+&r"(source), "+&r"(data)
                     : "r"(bytes)
                     : "lr", "q0", "memory");
}

#define DOT(bits)                                                                                            \
    __asm__("dlstp." bits " lr, %3\n"                                                                        \
            "1: vldrb.8 q0, [%1], #16\n vldrb.8 q1, [%2], #16\n vmlava.s" bits " %0, q0, q1\n letp lr, 1b"   \
            : "+&r"(total), "+&r"(a), "+&r"(b)                                                               \
            : "r"(count)                                                                                     \
            : "lr", "q0", "q1", "memory")

LW_INLINE int32_t dot(uint32_t dtype, int32_t sum, const int8_t *a, const int8_t *b, int32_t count) {
    register int32_t total __asm__("r0") = sum; /* `vmlava` takes only even registers. */
    if (dtype == LW_INT16)
        DOT("16");
    else
        DOT("8");
    return total;
}

LW_INLINE ints within_int16(ints values) {
    return vmovlbq_s16(vqmovnbq_s32(vreinterpretq_s16_s32(values), values));
}

#define PICK(instruction)                                                                                    \
    __asm__ volatile("dlstp.8 lr, %3\n"                                                                      \
                     "1: vldrb.8 q0, [%0], #16\n vldrb.8 q1, [%1], #16\n" instruction " q0, q0, q1\n"        \
                     "vstrb.8 q0, [%2], #16\n letp lr, 1b"                                                   \
                     : "+&r"(a), "+&r"(b), "+&r"(output)                                                     \
                     : "r"(bytes)                                                                            \
                     : "lr", "q0", "q1", "memory")

static void pick(const int8_t *a, const int8_t *b, int8_t *output, int32_t bytes, uint32_t dtype,
                 bool takes_greater) {
    if (dtype == LW_INT16 && takes_greater)
        PICK("vmax.s16");
    else if (dtype == LW_INT16)
        PICK("vmin.s16");
    else if (takes_greater)
        PICK("vmax.s8");
    else
        PICK("vmin.s8");
}

/* r0 to r10 are the job, r11 is 1, and q2 and q3 are the pairs. A row starts from r8 to r10. */
// clang-format off
#define FINISH_ROWS(high_half)                                                                               \
    __asm__("push {r4-r11, lr}\n ldm r0, {r0-r10}\n vdup.32 q1, r9\n vpush {d8-d9}\n vdup.32 q4, r10\n"      \
            "mov r11, #1\n mov r12, r8\n mov r8, r0\n mov r9, r1\n mov r10, r2\n lsls r4, #2\n"              \
            "1: dlstp.32 lr, r3\n"                                                                           \
            "2: vld20.32 {q2, q3}, [r1]\n vld21.32 {q2, q3}, [r1]\n add r1, r4\n vldrw.32 q0, [r0], #16\n"   \
            high_half "vrshl.s32 q0, q0, q3\n vqadd.s32 q0, q0, r5\n"                                        \
            "vmax.s32 q0, q0, q1\n vmin.s32 q0, q0, q4\n vstrh.32 q0, [r2], #8\n letp lr, 2b\n"              \
            "add r8, r7\n add r10, r12\n mov r0, r8\n mov r1, r9\n mov r2, r10\n subs r6, #1\n bne 1b\n"     \
            "vpop {d8-d9}\n pop {r4-r11, pc}")
// clang-format on

static LW_ASSEMBLY void round_rows_once(LW_IN_REGISTER const lw_finish_job *job) {
    FINISH_ROWS("vqdmulh.s32 q0, q0, q2\n");
}

static LW_ASSEMBLY void round_rows_twice(LW_IN_REGISTER const lw_finish_job *job) {
    FINISH_ROWS("vqrdmulh.s32 q0, q0, q2\n vqdmlah.s32 q0, q0, r11\n");
}

static void finish_rows(const lw_finish_job *job, bool rounds_once) {
    (rounds_once ? round_rows_once : round_rows_twice)(job);
}

#include "kernels/shared/routines_template.h"
#endif
