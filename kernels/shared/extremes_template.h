/* The vector form of kernels/scalar/extremes.c. Include a floats.h with FIXED_LANES first. */
#include "kernels/range.h"

static lw_extremes extremes(const uint8_t *values, size_t count) {
    floats least[4] = {{0}}, most[4] = {{0}};
    size_t at = 0;
    for (; at + (size_t)4 * LANES <= count; at += (size_t)4 * LANES) {
        LW_UNROLL
        for (size_t part = 0; part < 4; part++) {
            const floats some = load_floats(values + 4 * at + part * sizeof(floats), LANES);
            least[part] = lesser_of(some, least[part]);
            most[part] = greater_of(some, most[part]);
        }
    }
    for (; at < count; at += LANES) {
        const floats some = count < LANES ? load_floats(values, count)
                                          : load_floats(values + 4 * lw_min_size(at, count - LANES), LANES);
        least[0] = lesser_of(some, least[0]);
        most[0] = greater_of(some, most[0]);
    }
    return (lw_extremes){
        -greatest_lane(-lesser_of(lesser_of(least[0], least[1]), lesser_of(least[2], least[3]))),
        greatest_lane(greater_of(greater_of(most[0], most[1]), greater_of(most[2], most[3])))};
}
