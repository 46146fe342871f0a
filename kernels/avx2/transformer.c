#include "kernels/avx2/floats.h"

#include "kernels/shared/norm_template.h"
#include "kernels/shared/rotary_template.h"

const lw_norm_kernel lw_norm_avx2 = {LW_TIER_AVX2, norm};
const lw_rotary_kernel lw_rotary_avx2 = {LW_TIER_AVX2, rotary};
