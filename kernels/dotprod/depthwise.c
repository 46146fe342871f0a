/* Four byte taps per lane, on sdot. */
#define LANE_TAPS 4

#include "kernels/neon/position.h"

LW_INLINE position dot(position sums, position inputs, position weights) {
    POSITION_OF(vdotq_s32(sums.v[i], vreinterpretq_s8_s32(inputs.v[i]), vreinterpretq_s8_s32(weights.v[i])));
}

#include "kernels/shared/depthwise_template.h"

const lw_depthwise_kernel lw_depthwise_dotprod = {
    LW_FEATURES(DOTPROD), "depthwise_dotprod", LANE_TAPS, true, 15, pack_rows, pack_groups, multiply};
