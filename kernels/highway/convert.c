#include "kernels/highway/convert.h"

#define CASTS(dtype)                                                                                         \
    [LW_TO_FLOAT(LW_##dtype)] = lw_from_##dtype##_highway,                                                   \
    [LW_FROM_FLOAT(LW_##dtype)] = lw_to_##dtype##_highway,

const lw_convert_kernels lw_convert_highway = {
    LW_TIER_HIGHWAY,
    {[LW_SLOT_SHUFFLE] = lw_shuffle_highway,
     [LW_SLOT_TRANSPOSE] = lw_transpose_1_highway,
     lw_transpose_2_highway,
     lw_transpose_4_highway,
     lw_transpose_8_highway,
     [LW_SLOT_INTERLEAVE] = lw_interleave_1_highway,
#if defined(__x86_64__) /* RISC-V may trap on unaligned elements, so there the byte shuffle serves. */
     lw_interleave_2_highway,
     lw_interleave_4_highway,
#endif
     LW_VECTOR_DTYPES(CASTS)},
};
