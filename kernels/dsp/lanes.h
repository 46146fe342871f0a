/* What the kernels for the DSP extension share. A word holds four bytes or two halfwords, and `ldr` and `str`
 * take any alignment. */
#ifndef LW_KERNELS_DSP_LANES_H
#define LW_KERNELS_DSP_LANES_H

#include "kernels/routines.h"

/* A function that is all assembly. The inner loops need every register, which no compiler leaves free at
 * every level of optimisation. Its only operands are constants. */
#define LW_ASSEMBLY __attribute__((naked, noinline))
#define LW_IN_REGISTER __attribute__((unused))
#define LW_FIELD(type, field) "i"(offsetof(type, field))

LW_INLINE uint32_t lw_load_word(const void *source) {
    uint32_t word;
    __builtin_memcpy(&word, source, 4);
    return word;
}

LW_INLINE void lw_store_word(void *target, uint32_t word) {
    __builtin_memcpy(target, &word, 4);
}

/* `value` in both halfwords. */
LW_INLINE uint32_t lw_twice(int32_t value) {
    return (uint16_t)value * 0x10001U;
}

/* Bytes 0 and 2, or 1 and 3, widened and added to the halfwords of `base`. */
LW_INLINE uint32_t lw_even_bytes(uint32_t word, uint32_t base) {
    if (__builtin_constant_p(base) && base == 0)
        __asm__("sxtb16 %0, %1" : "=r"(word) : "r"(word));
    else
        __asm__("sxtab16 %0, %1, %2" : "=r"(word) : "r"(base), "r"(word));
    return word;
}

LW_INLINE uint32_t lw_odd_bytes(uint32_t word, uint32_t base) {
    if (__builtin_constant_p(base) && base == 0)
        __asm__("sxtb16 %0, %1, ror #8" : "=r"(word) : "r"(word));
    else
        __asm__("sxtab16 %0, %1, %2, ror #8" : "=r"(word) : "r"(base), "r"(word));
    return word;
}

LW_INLINE int32_t lw_add_products(int32_t sum, uint32_t a, uint32_t b) {
    __asm__("smlad %0, %1, %2, %0" : "+r"(sum) : "r"(a), "r"(b));
    return sum;
}

/* Double rounding by the pair (2M, -e - 1), but for the last halving. As a signed word 2M is 2M - 2^32, so
 * adding the value gives the rounded high half of value * 2M. A negative one is lowered by 1, which takes its
 * ties away from zero. */
#define LW_RESCALE(value, multiplier, shift)                                                                 \
    "smmlar " value ", " value ", " multiplier ", " value "\n"                                               \
    "sub " value ", " value ", " value ", lsr #31\n"                                                         \
    "asr " value ", " value ", " shift "\n"

/* The whole of it, saturated to int8. `zero` is 2 * zero point + 1. */
#define LW_REQUANTIZE(value, multiplier, shift, zero) LW_REQUANTIZE_TO("8", value, multiplier, shift, zero)
#define LW_REQUANTIZE_TO(bits, value, multiplier, shift, zero)                                               \
    LW_RESCALE(value, multiplier, shift)                                                                     \
    "qadd " value ", " value ", " zero "\n"                                                                  \
    "ssat " value ", #" bits ", " value ", asr #1\n"

LW_INLINE int8_t lw_requantize(int32_t value, int32_t multiplier, int32_t shift, int32_t zero) {
    __asm__(LW_REQUANTIZE("%0", "%1", "%2", "%3") : "+&r"(value) : "r"(multiplier), "r"(shift), "r"(zero));
    return (int8_t)value;
}

/* Most bounds are those of int8, so the kernels only saturate, and leave any others to this second pass. */
void lw_clamp_rows_dsp(int8_t *rows, int32_t count, int32_t stride, int32_t columns, int32_t low,
                       int32_t high);

#define LW_CLAMP_OUTPUT(args, output, rows)                                                                  \
    do {                                                                                                     \
        if ((args)->high - (args)->low != 255)                                                               \
            lw_clamp_rows_dsp(output, rows, (args)->output_stride, (args)->columns, (args)->low,             \
                              (args)->high);                                                                 \
    } while (0)

/* The same for int16, with its check of the bounds. */
void lw_clamp_wide_rows_dsp(int8_t *rows, int32_t count, int32_t stride, int32_t columns, int32_t low,
                            int32_t high);

LW_INLINE uint32_t lw_greater_halves(uint32_t a, uint32_t b) {
    uint32_t result;
    __asm__("ssub16 %0, %1, %2\n sel %0, %1, %2" : "=&r"(result) : "r"(a), "r"(b) : "cc");
    return result;
}

LW_INLINE uint32_t lw_greater_bytes(uint32_t a, uint32_t b) {
    uint32_t result;
    __asm__("ssub8 %0, %1, %2\n sel %0, %1, %2" : "=&r"(result) : "r"(a), "r"(b) : "cc");
    return result;
}

#endif
