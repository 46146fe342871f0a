/* Arithmetic on values without a quantization: FP32, where each step is one of IEEE 754, and int32. */
#ifndef LW_KERNELS_PLAIN_H
#define LW_KERNELS_PLAIN_H

#include "kernels/rows.h"

typedef struct lw_plain_stage {
    uint32_t function; /* An LW_BINARY_. A comparison writes bytes, and is not clamped. */
    bool is_float;
    float min, max; /* For floats. A NaN stays. */
    lw_bounds bounds;
} lw_plain_stage;

/* Either input may be `repeated`. */
typedef struct lw_plain_kernel {
    lw_tier tier;
    void (*run)(const lw_block *block, const lw_plain_stage *stage);
} lw_plain_kernel;

#define LW_PLAIN_KERNELS(ROW)                                                                                \
    ROW(AVX2, lw_plain_avx2)                                                                                 \
    ROW(NEON, lw_plain_neon)                                                                                 \
    ROW(SCALAR, lw_plain_scalar)
LW_DECLARE_KERNELS(lw_plain_kernel, LW_PLAIN_KERNELS)

/* Which of below (1), equal (2), above (4) and unordered (8) make an LW_BINARY_ comparison true. */
static inline int32_t lw_outcomes_of(uint32_t function) {
    return 0x31d2 >> 4 * (function - LW_BINARY_EQUAL) & 15;
}

/* LW_FUNCTION_RSQRT and those after it, on FP32. */
void lw_plain_function(const lw_block *block, uint32_t function);

#endif
