#include "kernels/activation.h"
#include "kernels/neon/lanes.h"

#include "kernels/shared/binary_template.h"
#include "kernels/shared/pool_template.h"
#include "kernels/shared/softmax_template.h"

/* An index past a quarter of the table gives 0, so the four results can be ORed. */
LW_INLINE bytes look_up(bytes indices, bytes unused, const void *constants) {
    const uint8x16x4_t *quarters = constants;
    bytes found = {0};
    (void)unused;
    FOR_PARTS (part)
        found |= (bytes)vqtbl4q_u8(quarters[part], (uint8x16_t)(indices ^ spread_byte(64 * part)));
    return found;
}

static void lookup(const lw_block *block, const uint8_t table[LW_TABLE_BYTES]) {
    const uint8x16x4_t quarters[4] = {vld1q_u8_x4(table), vld1q_u8_x4(table + 64), vld1q_u8_x4(table + 128),
                                      vld1q_u8_x4(table + 192)};
    map_block(block, ONE_INPUT, look_up, quarters);
}

const lw_binary_kernel lw_binary_neon = {LW_TIER_NEON, binary};
const lw_lookup_kernel lw_lookup_neon = {LW_TIER_NEON, lookup};
const lw_pool_kernel lw_pool_neon = {LW_TIER_NEON, pool, planes};
const lw_softmax_kernel lw_softmax_neon = {LW_TIER_NEON, softmax_fixed};
