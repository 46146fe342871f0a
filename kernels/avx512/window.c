#include "kernels/window.h"

#include "kernels/avx512/position.h"

#include "kernels/window_quads_template.h"

const lw_window_kernel lw_window_avx512 = {
    LW_TIER_AVX512, "depthwise_3x3_avx512", false, 80, WINDOW_BLOCK_BYTES, prepare, multiply};
