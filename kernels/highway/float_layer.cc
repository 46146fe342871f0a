extern "C" {
#include "kernels/float_layer.h"
}
#include "kernels/highway/floats.h"

#if HWY_TARGET == HWY_SSE4 /* Each multiply-add is a call there, which more rows would not make cheaper. */
#define TILES(X) X(1, 4)
#define NARROW_ROWS 1
#else
#define TILES(X) X(1, 4) X(2, 4) X(4, 4) X(6, 4)
#define NARROW_ROWS 8
#endif
#define MASKED_LOADS false
#include "kernels/shared/float_layer_template.h"

constexpr lw_float_layer_kernel lw_float_layer_highway = {
    LW_TIER_HIGHWAY, "gemm_float_highway", "depthwise_float_highway", 2, 16, multiply_panels, multiply_taps,
    finish};
