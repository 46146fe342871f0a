#include "kernels/window.h"

#include "kernels/avxvnni/position.h"

#include "kernels/window_quads_template.h"

const lw_window_kernel lw_window_avxvnni = {
    LW_TIER_AVXVNNI, "depthwise_3x3_avxvnni", 55, LW_WINDOW_BLOCK, false, needs, prepare, multiply};
