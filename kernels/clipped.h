/* GEMM at the rate of a saturating multiply, and still exact.
 *
 * Where an instruction adds several byte products in int16, packing lowers the few weights that could make
 * such a sum overflow, and lists what it took off each. The kernel multiplies the clipped weights, and adds
 * the listed excess to whole columns of many rows at once. */
#ifndef LW_KERNELS_CLIPPED_H
#define LW_KERNELS_CLIPPED_H

#include "kernels/gemm.h"

typedef struct lw_clipped_kernel {
    lw_gemm_kernel gemm; /* Its job's panels are records, one for each panel. */
    uint32_t tag;        /* Of its appendix. Any change to a record's layout needs a new one. */
    uint16_t least_rows, least_k, most_k; /* Where it pays, and what a record can hold. */
    size_t (*record_bytes)(size_t k);
    /* Makes a record out of a panel. Fails if the excess does not fit, as with uniformly random weights.
     * Adds the cycles that it is modelled to save, which may be negative, to `gain`. */
    bool (*clip)(const uint8_t *panel, size_t k, uint8_t *record, int64_t *gain);
} lw_clipped_kernel;

extern const lw_clipped_kernel lw_clipped_avx2;

#endif
