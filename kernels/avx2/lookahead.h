/* Fetching the next panel into L2 a little at a time, while this one is multiplied. */
#ifndef LW_KERNELS_AVX2_LOOKAHEAD_H
#define LW_KERNELS_AVX2_LOOKAHEAD_H

#include "kernels/common.h"

typedef struct lw_lookahead {
    uintptr_t next; /* It may be any address. */
    size_t step;
} lw_lookahead;

LW_INLINE void lw_look_ahead(lw_lookahead *ahead, size_t cache_lines) {
    LW_UNROLL
    for (size_t line = 0; line < cache_lines; line++) // NOLINTNEXTLINE(performance-no-int-to-ptr)
        __builtin_prefetch((const void *)(ahead->next + 64 * line), 0, 2);
    ahead->next += ahead->step;
}

#endif
