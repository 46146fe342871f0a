/* bfcvtn rounds to even and keeps denormals, given the FPCR that every call sets. */
#include "kernels/neon/strip.h"

#include "kernels/shared/finish_template.h"

/* Flattening leaves only the BF16 loops of the template. */
static __attribute__((flatten)) void finish_with_bf16(const lw_results *results, const lw_stage *stage) {
    if (stage->kind == LW_STAGE_BF16)
        finish(results, stage);
    else
        lw_output_neon.finish(results, stage);
}

const lw_output_kernel lw_output_i8mm = {LW_TIER_I8MM, LW_COLUMN_STEPS(neon), finish_with_bf16};
