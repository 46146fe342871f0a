/* One step of SVDF's filters over time, for one batch. */
#ifndef LW_KERNELS_SVDF_H
#define LW_KERNELS_SVDF_H

#include "kernels/common.h"

/* All three arrays have the dtype, LW_INT8 or LW_INT16, and any alignment. Counts are at least 1. */
typedef struct lw_svdf_job {
    const uint8_t *features, *weights;
    uint8_t *state;
    ptrdiff_t feature_stride, weight_strides[2], state_strides[2]; /* In bytes: by filter, then by time. */
    size_t units, rank, memory;                                    /* A unit has `rank` filters. */
    uint32_t dtype;
    int32_t zero_point; /* Of the state. */
} lw_svdf_job;

/* Appends each feature plus the zero point to the state, and adds each unit's products to its sum. Both wrap.
 */
void lw_step_svdf(const lw_svdf_job *job, int32_t *sums);

#endif
