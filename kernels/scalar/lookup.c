#include "kernels/activation.h"

static void run(const lw_block *block, const uint8_t table[LW_TABLE_BYTES]) {
    const size_t columns = block->columns;
    for (size_t row = 0; row < block->rows; row++) {
        const uint8_t *in = lw_block_in(block, 0, row);
        uint8_t *out = lw_block_out(block, row);
        for (size_t i = 0; i < columns; i++)
            out[i] = table[in[i]];
    }
}

const lw_lookup_kernel lw_lookup_scalar = {LW_TIER_SCALAR, run};
