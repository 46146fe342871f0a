#include "kernels/sve/floats.h"

#define TILES(X) X(1, 4) X(2, 4) X(4, 4) X(6, 4)
#define NARROW_ROWS 8
#define MASKED_LOADS true
#include "kernels/shared/float_layer_template.h"

/* With vectors of 16 bytes, NEON's loop has fewer instructions, since it knows where each one lies. */
static void multiply_at_any_length(const lw_float_gemm_job *job) {
    (LANES == 4 ? lw_float_layer_neon.multiply : multiply_panels)(job);
}

const lw_float_layer_kernel lw_float_layer_sve = {
    LW_TIER_SVE, "gemm_float_sve",       "depthwise_float_sve", 32,
    16,          multiply_at_any_length, multiply_taps,         finish};
