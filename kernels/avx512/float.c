#include "kernels/avx512/floats.h"

#include "kernels/shared/extremes_template.h"
#include "kernels/shared/float_template.h"

const lw_extremes_kernel lw_extremes_avx512 = {LW_TIER_AVX512, extremes};
const lw_float_kernel lw_float_avx512 = {LW_TIER_AVX512, activate, softmax, gate};
