/* GEMM at the rate of a saturating multiply, and still exact.
 *
 * Where an instruction adds several byte products in int16, packing finds the few weights that could make
 * such a sum overflow, and lists corrections: what to take off each. The kernel multiplies a copy of the
 * panel that is clipped so, and adds the listed excess to whole columns of many rows at once. */
#ifndef LW_KERNELS_CLIPPED_H
#define LW_KERNELS_CLIPPED_H

#include "kernels/gemm.h"

enum { LW_CORRECTION_BYTES = 16 };

/* The corrections of a job's panels. They are stored with the weights, and so may be damaged. */
typedef struct lw_corrections {
    const uint8_t *starts; /* An unaligned u32 for each panel, and one more: its first in the list. */
    const uint8_t *list;
    size_t count;
} lw_corrections;

typedef struct lw_clipped_kernel {
    lw_gemm_kernel gemm; /* Its jobs have corrections. */
    uint32_t tag;        /* Of its appendix. Any change to a correction's layout needs a new one. */
    uint16_t least_rows, least_k, most_k; /* Where it pays, and what a correction can hold. */
    size_t (*room)(size_t k);             /* The most corrections that a panel may have. */
    /* Lists a panel's corrections, and returns their count. That passes the room if they do not fit, as with
     * uniformly random weights. Adds the cycles that it is modelled to save, which may be negative, to
     * `gain`. */
    size_t (*clip)(const uint8_t *panel, size_t k, uint8_t *list, int64_t *gain);
} lw_clipped_kernel;

extern const lw_clipped_kernel lw_clipped_avx2;

#endif
