#include "kernels/neon/floats.h"

#define TILES(X) X(1, 8) X(2, 8) X(4, 4) X(6, 4)
#define NARROW_ROWS 8
#define MASKED_LOADS false
#include "kernels/shared/float_layer_template.h"

const lw_float_layer_kernel lw_float_layer_neon = {
    LW_TIER_NEON, "gemm_float_neon", "depthwise_float_neon", 24, 16, multiply_panels, multiply_taps, finish};
