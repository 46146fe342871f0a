/* A fused multiply-add and a square root, correctly rounded on any CPU, without libm. */
#ifndef LW_KERNELS_SHARED_FMA_H
#define LW_KERNELS_SHARED_FMA_H

#include "kernels/common.h"

static inline uint32_t lw_bits_of_float(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline float lw_float_of_bits(uint32_t bits) {
    return lw_load_f32(&bits);
}

/* The forms for CPUs that lack the instructions. */
float lw_fma_in_doubles(float a, float b, float c);
float lw_sqrt_by_digits(float value);

/* a * b + c, rounded once. */
static inline float lw_fma(float a, float b, float c) {
#if defined(__FP_FAST_FMAF) || defined(__FMA__) || defined(__ARM_FEATURE_FMA) || defined(__riscv_flen)
    return __builtin_fmaf(a, b, c);
#else
    return lw_fma_in_doubles(a, b, c);
#endif
}

/* The builtin calls libm wherever errno must be set. */
static inline float lw_sqrt(float value) {
#if defined(__NO_MATH_ERRNO__) && (defined(__SSE_MATH__) || defined(__ARM_FP) || defined(__riscv_flen))
    return __builtin_sqrtf(value);
#else
    return lw_sqrt_by_digits(value);
#endif
}

#endif
