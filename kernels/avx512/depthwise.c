#include "kernels/avx512/position.h"

#include "kernels/shared/depthwise_template.h"

const lw_depthwise_kernel lw_depthwise_avx512 = {
    LW_FEATURES(AVX512), "depthwise_avx512", LANE_TAPS, false, 60, pack_rows, pack_groups, multiply};
