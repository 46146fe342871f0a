#include "kernels/range.h"

#ifdef LW_WITH_HELIUM
#include "kernels/helium/lanes.h"

static lw_range range(const uint8_t *values, size_t count) {
    lw_range found = {INT32_MAX, INT32_MIN};
    for (size_t i = 0; i < count; i += 4) {
        const mve_pred16_t live = vctp32q(count - i);
        const int32x4_t words = lw_load_words(values + 4 * i, live);
        found.least = vminvq_p_s32(found.least, words, live);
        found.most = vmaxvq_p_s32(found.most, words, live);
    }
    return found;
}

const lw_range_kernel lw_range_helium = {LW_TIER_HELIUM, range};
#endif
