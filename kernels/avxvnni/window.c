#include "kernels/window.h"

#include "kernels/avxvnni/position.h"

#include "kernels/window_quads_template.h"

const lw_window_kernel lw_window_avxvnni = {
    LW_TIER_AVXVNNI, "depthwise_3x3_avxvnni", false, 55, WINDOW_BLOCK_BYTES, prepare, multiply};
