/* The corrections of lw_clipped_avx2.
 *
 * Two vpmaddubsw and one vpaddw sum four products in int16: those of k = 0, 1, 4 and 5 of each eight, or of
 * 2, 3, 6 and 7. With inputs of up to 255 that is exact if the positive weights among the four sum to at most
 * 128, and the negative ones to at least -128. Gaussian weights break that rule in about one weight out
 * of 25.
 *
 * A correction holds up to four excesses of one column, and obeys the same rule. */
#ifndef LW_KERNELS_AVX2_CLIPPED_H
#define LW_KERNELS_AVX2_CLIPPED_H

#include "kernels/clipped.h"

enum { LW_CLIP_LIMIT = 128, LW_CLIP_MOST_K = 8192 };

typedef struct lw_correction {
    uint16_t k_times_8[4]; /* Times 8 again, which an address can do, it is a line of 64 rows. */
    int8_t excess[4];
    uint32_t column;
} lw_correction;

_Static_assert(sizeof(lw_correction) == LW_CORRECTION_BYTES, "its stored size");

/* Enough for one weight in nine. Beyond that, little would be gained. */
static inline size_t lw_correction_room(size_t k) {
    return (k + 7) / 8 * 4 + 16;
}

size_t lw_clip_panel_avx2(const uint8_t *panel, size_t k, uint8_t *list, int64_t *gain);

#endif
