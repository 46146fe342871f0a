#ifndef LW_DISPATCH_ROWS_SOFTMAX_H
#define LW_DISPATCH_ROWS_SOFTMAX_H

#include "kernels/softmax.h"

#include <lanewise/describe.h>

/* Sets the multiplier and the radius, which start as zeros, for an input of this scale. */
static inline void lw_scale_softmax(lw_softmax_stage *stage, float beta, float scale) {
    /* The radius keeps exponents above -31. With steps of 16 or more, only the greatest values count. */
    if (lw_multiplier((double)beta * scale * (1 << LW_EXPONENT_BITS), stage->multiplier, NULL) == LW_OK)
        stage->radius = (31 << LW_EXPONENT_BITS) >> (stage->multiplier[1] > 0 ? stage->multiplier[1] : 0);
}

/* The multiplier that takes a distance between two int16 to units of 10 / 65535. */
static inline void lw_scale_int16_softmax(int32_t multiplier[2], float beta, float scale) {
    if (lw_multiplier((double)scale * beta / (10.0 / 65535), multiplier, NULL) != LW_OK)
        multiplier[0] = INT32_MAX, multiplier[1] = 30;
}

#endif
