#include "kernels/routines.h"

#ifdef LW_WITH_DSP
#include "kernels/dsp/lanes.h"
#include "kernels/shared/rounding.h"
#include "kernels/shared/routine_one_lane.h"

#define OF_TIER(name) name##_dsp
#define COPY lw_copy_routine_scalar

typedef struct rescaler {
    int32_t twice, shift; /* 2M (wrapped), and -e - 1. */
} rescaler;

LW_INLINE rescaler rescaler_of(const int32_t pair[2]) {
    return (rescaler){(int32_t)(2 * (uint32_t)pair[0]), ~pair[1]};
}

/* As in LW_RESCALE, but the value is added only if 2M did wrap. */
LW_INLINE int32_t high_half(int32_t value, int32_t twice, bool rounds) {
    int32_t high = value & (twice >> 31);
    if (rounds)
        __asm__("smmlar %0, %1, %2, %0" : "+r"(high) : "r"(value), "r"(twice));
    else
        __asm__("smmla %0, %1, %2, %0" : "+r"(high) : "r"(value), "r"(twice));
    return high;
}

LW_INLINE ints rescale_by(ints value, rescaler by, bool rounds_once) {
    if (__builtin_expect(by.shift < 0, 0)) {
        const int32_t left = ~by.shift, raised = (int32_t)((uint32_t)value << left);
        return high_half(raised >> left == value ? raised : (value >> 31) ^ INT32_MAX, by.twice, true);
    }
    const int32_t high = high_half(value, by.twice, !rounds_once);
    return (((rounds_once ? high : high + (high >> 31)) >> by.shift) + 1) >> 1;
}

LW_INLINE ints rescale(ints value, rescaler by) {
    return rescale_by(value, by, false);
}

LW_INLINE ints rescale_each(ints value, const int32_t pair[2], bool rounds_once) {
    return rescale_by(value, rescaler_of(pair), rounds_once);
}

LW_INLINE ints add_saturating(ints value, int32_t addend) {
    __asm__("qadd %0, %1, %2" : "=r"(value) : "r"(value), "r"(addend));
    return value;
}

LW_INLINE int32_t dot(uint32_t dtype, int32_t sum, const int8_t *a, const int8_t *b, int32_t count) {
    for (int32_t left = count >> 2; left; left--) {
        const uint32_t x = lw_load_word(a), y = lw_load_word(b);
        if (dtype == LW_INT16) {
            sum = lw_add_products(lw_add_products(sum, x, y), lw_load_word(a + 4), lw_load_word(b + 4));
        } else {
            sum = lw_add_products(sum, lw_even_bytes(x, 0), lw_even_bytes(y, 0));
            sum = lw_add_products(sum, lw_odd_bytes(x, 0), lw_odd_bytes(y, 0));
        }
        a += 4 * lw_integer_bytes(dtype), b += 4 * lw_integer_bytes(dtype);
    }
    return dot_singly(dtype, sum, a, b, count & 3);
}

LW_INLINE ints within_int16(ints value) {
    __asm__("ssat %0, #16, %1" : "=r"(value) : "r"(value));
    return value;
}

/* The lesser of two is what the greater leaves of their exclusive or. There are four bytes or more, and the
 * last word may overlap the one before it, which gives the same again even in place. */
LW_INLINE void pick_words(const int8_t *a, const int8_t *b, int8_t *output, int32_t bytes, uint32_t dtype,
                          uint32_t lesser_mask) {
    for (ptrdiff_t at = bytes - 4;; at = at > 4 ? at - 4 : 0) {
        const uint32_t x = lw_load_word(a + at), y = lw_load_word(b + at);
        const uint32_t most = dtype == LW_INT16 ? lw_greater_halves(x, y) : lw_greater_bytes(x, y);
        lw_store_word(output + at, most ^ ((x ^ y) & lesser_mask));
        if (at == 0)
            break;
    }
}

static void pick(const int8_t *a, const int8_t *b, int8_t *output, int32_t bytes, uint32_t dtype,
                 bool takes_greater) {
    if (dtype == LW_INT16)
        pick_words(a, b, output, bytes, LW_INT16, takes_greater - 1U);
    else
        pick_words(a, b, output, bytes, LW_INT8, takes_greater - 1U);
}

/* r0 to r8 are the job. Its columns count down in r9, and lr follows their pairs. */
// clang-format off
#define FINISH_ROWS(high_half)                                                                               \
    __asm__("push {r4-r11, lr}\n ldm r0, {r0-r8}\n lsls r5, #1\n adds r5, #1\n"                              \
            "1: sub r9, r3, #1\n mla lr, r9, r4, r1\n"                                                       \
            "2: ldrd r10, r11, [lr]\n ldr r12, [r0, r9, lsl #2]\n lsl r10, r10, #1\n mvn r11, r11\n"         \
            high_half "sub lr, r4\n asr r12, r12, r11\n qadd r12, r12, r5\n ssat r12, #16, r12, asr #1\n"    \
            "strh r12, [r2, r9, lsl #1]\n subs r9, #1\n bge 2b\n"                                            \
            "add r0, r7\n add r2, r8\n subs r6, #1\n bne 1b\n pop {r4-r11, pc}")
// clang-format on

static LW_ASSEMBLY void round_rows_once(LW_IN_REGISTER const lw_finish_job *job) {
    FINISH_ROWS("smmla r12, r12, r10, r12\n");
}

static LW_ASSEMBLY void round_rows_twice(LW_IN_REGISTER const lw_finish_job *job) {
    FINISH_ROWS("smmlar r12, r12, r10, r12\n sub r12, r12, r12, lsr #31\n");
}

static void finish_rows(const lw_finish_job *job, bool rounds_once) {
    (rounds_once ? round_rows_once : round_rows_twice)(job);
    if (job->high - job->low != 65535)
        lw_clamp_wide_rows_dsp(job->output, job->rows, job->output_stride, job->columns, job->low, job->high);
}

#include "kernels/shared/routines_template.h"
#endif
