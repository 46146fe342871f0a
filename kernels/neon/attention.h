/* The scores of a few rows are mostly transposing, which SVE does no better, so that tier takes NEON's. */
#ifndef LW_KERNELS_NEON_ATTENTION_H
#define LW_KERNELS_NEON_ATTENTION_H

#include "kernels/attention.h"

enum { LW_NEON_FEW_ROWS = 8 };

void lw_score_neon(const lw_score_job *job);

#endif
