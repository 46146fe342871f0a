#include "dispatch/convert/stage.h"

static const lw_convert_kernels *const tables[] = {LW_CONVERT_KERNELS(LW_ROW)};

lw_kernel lw_find_kernel(lw_tiers tiers, unsigned slot) {
    for (size_t row = 0; row < LW_COUNT_OF(tables); row++)
        if (tables[row]->slots[slot] && lw_has_tier(tiers, tables[row]->tier))
            return (lw_kernel){tables[row]->slots[slot], tables[row]->tier};
    return (lw_kernel){NULL, LW_TIER_SCALAR};
}
