#include "kernels/depthwise_sliding.h"

#include "kernels/avxvnni/position.h"

#include "kernels/shared/depthwise_3x3_quads_template.h"

const lw_window_kernel lw_window_avxvnni = {
    .tier = LW_TIER_AVXVNNI,
    .name = "depthwise_3x3_avxvnni",
    .macs_per_ns = 55,
    .block_channels = LW_WINDOW_BLOCK,
    .needs = needs,
    .prepare = prepare,
    .multiply = multiply,
};
