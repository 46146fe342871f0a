#include "kernels/avxvnni/position.h"

#include "kernels/shared/depthwise_template.h"

const lw_depthwise_kernel lw_depthwise_avxvnni = {
    LW_FEATURES(AVXVNNI), "depthwise_avxvnni", LANE_TAPS, false, 40, pack_rows, pack_groups, multiply};
