#include "kernels/avx2/floats.h"

#include "kernels/shared/plain_template.h"

const lw_plain_kernel lw_plain_avx2 = {LW_TIER_AVX2, combine_plain};
