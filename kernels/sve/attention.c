#include "kernels/neon/attention.h"

#include "kernels/sve/floats.h"

#include "kernels/shared/attention_template.h"

const lw_attention_kernel lw_attention_sve = {LW_TIER_SVE, lw_score_neon, LW_NEON_FEW_ROWS,
                                              mask_scores, weigh,         scale_rows};
