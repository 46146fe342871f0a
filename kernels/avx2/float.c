#include "kernels/avx2/floats.h"

#include "kernels/shared/extremes_template.h"
#include "kernels/shared/float_template.h"

const lw_extremes_kernel lw_extremes_avx2 = {LW_TIER_AVX2, extremes};
const lw_float_kernel lw_float_avx2 = {LW_TIER_AVX2, activate, softmax, gate};
