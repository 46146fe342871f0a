/* PREPROC written a second time, from docs/reference/preprocessing.md: one output element at a time, with no
 * tables. */
#ifndef LW_TESTS_PREPROC_REFERENCE_H
#define LW_TESTS_PREPROC_REFERENCE_H

#include "tests/support/operand.h"

/* The planes are [N, H, W, C]. */
typedef struct frames {
    uint32_t color;
    operand planes[3];
} frames;

typedef struct point {
    int64_t frame, y, x, channel;
} point;

/* The normalized value at a point of an output of `width` by `height`. Of the command it reads only the
 * parameters, and color_out must not be the default. */
float reference_preproc(const lw_preproc_command *command, const frames *input, int64_t width, int64_t height,
                        point at);

#endif
