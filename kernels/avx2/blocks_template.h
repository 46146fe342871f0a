/* The block kernel of the x86 tiers, which broadcast one step of a row at a time. A tier defines what
 * kernels/shared/blocks_template.h asks for, and dot(sums, unsigned_bytes, signed_bytes), which adds four
 * products to each lane, or two to each half of it. */
#ifndef WIDENS_BYTES
#define quantize_rows lw_quantize_rows_avx2
#endif

/* GCC would make the load an operand of each instruction that uses it, and loads are scarce. */
LW_INLINE words held(words loaded) {
#ifndef __clang__
    __asm__("" : "+v"(loaded));
#endif
    return loaded;
}

#include "kernels/shared/blocks_template.h"

LW_INLINE void add_unit(variant kind, shape size, const uint8_t *q, const uint8_t *unit, tile_words *sums) {
    EACH(step, 4) {
        words weights[MAX_VECTORS];
        EACH(vector, size.vectors)
        weights[vector] = unpack(kind, unit + panel_of(vector), vector % PARTS, step);
        EACH(row, size.rows) {
            const words inputs = broadcast(q + LW_UNIT_K * row + LW_STEP_K * step);
            words *chain = sums->of[size.rows == 1 ? step % CHAINS : row];
            EACH(vector, size.vectors)
            chain[vector] = dot(chain[vector], weights[vector], inputs);
        }
    }
}
