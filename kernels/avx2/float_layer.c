#include "kernels/avx2/floats.h"

#define TILES(X) X(1, 8) X(2, 4) X(4, 2) X(6, 2)
#define NARROW_ROWS 8
#define MASKED_LOADS false
#include "kernels/shared/float_layer_template.h"

const lw_float_layer_kernel lw_float_layer_avx2 = {
    LW_TIER_AVX2, "gemm_float_avx2", "depthwise_float_avx2", 48, 16, multiply_panels, multiply_taps, finish};
