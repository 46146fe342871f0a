#include "kernels/avx512/position.h"

#include "kernels/shared/depthwise_template.h"

const lw_depthwise_kernel lw_depthwise_avx512 = {LW_TIER_AVX512, "depthwise_avx512", LANE_TAPS, false, 60,
                                                 stage_rows,     stage_groups,       multiply};
