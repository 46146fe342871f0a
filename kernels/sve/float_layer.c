#include "kernels/sve/floats.h"

#define TILES(X) X(1, 4) X(2, 4) X(4, 4) X(6, 4)
#define NARROW_ROWS 8
#define MASKED_LOADS true
#include "kernels/shared/float_layer_template.h"

const lw_float_layer_kernel lw_float_layer_sve = {
    LW_TIER_SVE, "gemm_float_sve", "depthwise_float_sve", 32, 16, multiply_panels, multiply_taps, finish};
