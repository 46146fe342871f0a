#include "kernels/range.h"

static lw_extremes run(const uint8_t *values, size_t count) {
    lw_extremes found = {0, 0};
    for (size_t i = 0; i < count; i++) {
        const float value = lw_load_f32(values + 4 * i);
        found.least = value < found.least ? value : found.least;
        found.most = value > found.most ? value : found.most;
    }
    return found;
}

const lw_extremes_kernel lw_extremes_scalar = {LW_TIER_SCALAR, run};
