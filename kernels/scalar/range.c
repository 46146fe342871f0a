#include "kernels/range.h"

static lw_range range(const uint8_t *values, size_t count) {
    lw_range found = {INT32_MAX, INT32_MIN};
    for (size_t i = 0; i < count; i++) {
        const int32_t value = lw_load_i32(values + 4 * i);
        found.least = value < found.least ? value : found.least;
        found.most = value > found.most ? value : found.most;
    }
    return found;
}

const lw_range_kernel lw_range_scalar = {LW_TIER_SCALAR, range};
