#include "kernels/depthwise_sliding.h"

#include "kernels/avxvnni/position.h"

#include "kernels/shared/depthwise_3x3_quads_template.h"

const lw_sliding_kernel lw_depthwise_3x3_avxvnni = {
    .features = LW_FEATURES(AVXVNNI),
    .name = "depthwise_3x3_avxvnni",
    .macs_per_ns = 55,
    .block_channels = LW_SLIDING_BLOCK,
    .needs = needs,
    .prepare = prepare,
    .multiply = multiply,
};
