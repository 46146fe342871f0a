#include "kernels/avx512/floats.h"

#include "kernels/shared/norm_template.h"
#include "kernels/shared/rotary_template.h"

const lw_norm_kernel lw_norm_avx512 = {LW_TIER_AVX512, norm};
const lw_rotary_kernel lw_rotary_avx512 = {LW_TIER_AVX512, rotary};
