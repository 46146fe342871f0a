#include "kernels/avx512/floats.h"

#define TILES(X) X(1, 4) X(2, 4) X(4, 4) X(6, 4)
#define NARROW_ROWS 8
#define MASKED_LOADS true
#include "kernels/shared/float_layer_template.h"

const lw_float_layer_kernel lw_float_layer_avx512 = {
    LW_TIER_AVX512, "gemm_float_avx512", "depthwise_float_avx512", 48, 64, multiply_panels, multiply_taps,
    finish};
