#include "kernels/neon/attention.h"

#include "kernels/neon/floats.h"
#include "kernels/shared/attention_template.h"

LW_INLINE void load_transposed(unsigned dtype, const uint8_t *keys, ptrdiff_t stride, floats *columns) {
    LW_UNROLL
    for (size_t k = 0; k < LW_KEY_STEP; k += 4) {
        float32x4_t rows[4];
        LW_UNROLL
        for (ptrdiff_t j = 0; j < 4; j++)
            rows[j] = (float32x4_t)load_as(dtype, keys + j * stride + k * (dtype == LW_FP32 ? 4 : 2), LANES);
        const float32x4_t low02 = vzip1q_f32(rows[0], rows[2]), high02 = vzip2q_f32(rows[0], rows[2]);
        const float32x4_t low13 = vzip1q_f32(rows[1], rows[3]), high13 = vzip2q_f32(rows[1], rows[3]);
        columns[k] = (floats)vzip1q_f32(low02, low13);
        columns[k + 1] = (floats)vzip2q_f32(low02, low13);
        columns[k + 2] = (floats)vzip1q_f32(high02, high13);
        columns[k + 3] = (floats)vzip2q_f32(high02, high13);
    }
}

#include "kernels/shared/score_template.h"

void lw_score_neon(const lw_score_job *job) {
    score(job);
}

const lw_attention_kernel lw_attention_neon = {LW_TIER_NEON, lw_score_neon, LW_NEON_FEW_ROWS,
                                               mask_scores,  weigh,         scale_rows};
