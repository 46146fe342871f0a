#include "kernels/range.h"

#include "kernels/neon/bytes.h"

static lw_range range(const uint8_t *values, size_t count) {
    if (count < 8)
        return lw_range_scalar.range(values, count);
    int32x4_t least = lw_load_words(values), most = least;
    for (size_t i = 0; i < count; i += 8) {
        /* The last step overlaps the one before: reading a value twice changes nothing. */
        const uint8_t *eight = values + 4 * lw_min_size(i, count - 8);
        const int32x4_t low = lw_load_words(eight), high = lw_load_words(eight + 16);
        least = vminq_s32(least, vminq_s32(low, high));
        most = vmaxq_s32(most, vmaxq_s32(low, high));
    }
    return (lw_range){vminvq_s32(least), vmaxvq_s32(most)};
}

const lw_range_kernel lw_range_neon = {LW_TIER_NEON, range};
