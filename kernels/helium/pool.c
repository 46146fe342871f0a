/* The pools that work on integers, four channels at a time. */
#include "kernels/pool.h"

#ifdef LW_WITH_HELIUM
#include "kernels/helium/lanes.h"

/* The greatest value of a window, or its sum. */
static int32x4_t reduce(const lw_pool_run *run, const lw_pool_stage *stage, const uint8_t *first,
                        mve_pred16_t live) {
    const bool greatest = stage->kind == LW_POOL_GREATEST;
    const int32_t flip = stage->in.flip;
    int32x4_t sum = vdupq_n_s32(0), most = sum;
    const int32x4_t flips = vdupq_n_s32(flip);
    for (ptrdiff_t d = 0; d < (ptrdiff_t)run->taps[0]; d++) {
        for (ptrdiff_t h = 0; h < (ptrdiff_t)run->taps[1]; h++) {
            const uint8_t *line = first + d * run->tap_strides[0] + h * run->tap_strides[1];
            for (size_t left = run->taps[2]; left; left--, line += run->tap_strides[2]) {
                const int32x4_t raised = veorq_s32(vreinterpretq_s32_u32(vldrbq_z_u32(line, live)), flips);
                most = vmaxq_s32(most, raised);
                sum = vaddq_s32(sum, raised);
            }
        }
    }
    return greatest ? vsubq_n_s32(most, flip)
                    : vsubq_n_s32(sum, flip * (int32_t)(run->taps[0] * run->taps[1] * run->taps[2]));
}

static int32x4_t mean(int32x4_t sums, const lw_pool_stage *stage, int32_t n) {
#if LW_HELIUM_FLOATS
    if (stage->kind == LW_POOL_MEAN_GLOBAL) {
        const float32x4_t centred = vcvtq_f32_s32(vsubq_n_s32(sums, n * stage->in.zero_point));
        return vqaddq_n_s32(vcvtnq_s32_f32(vmulq_n_f32(centred, stage->ratio)), stage->out.zero_point);
    }
#else
    (void)stage;
#endif
    /* There is no vector division. */
    int32_t lanes[4];
    vstrwq_s32(lanes, sums);
    for (unsigned i = 0; i < 4; i++)
        lanes[i] = (lanes[i] + (lanes[i] < 0 ? -n : n) / 2) / n;
    return vldrwq_s32(lanes);
}

static void pool(const lw_pool_run *run, const lw_pool_stage *stage) {
    if (stage->kind == LW_POOL_MEAN_FLOAT || (!LW_HELIUM_FLOATS && stage->kind == LW_POOL_MEAN_GLOBAL)) {
        lw_pool_scalar.run(run, stage);
        return;
    }
    for (ptrdiff_t pixel = 0; pixel < (ptrdiff_t)run->pixels; pixel++) {
        for (size_t c = 0; c < run->channels; c += 4) {
            const mve_pred16_t live = vctp32q(run->channels - c);
            int32x4_t value = reduce(run, stage, run->in + pixel * run->in_step + c, live);
            if (stage->kind != LW_POOL_GREATEST)
                value = mean(value, stage, run->divisor);
            value =
                lw_clamp_and_add(value, vdupq_n_s32(stage->bounds.low), vdupq_n_s32(stage->bounds.high), 0);
            vstrbq_p_s32((int8_t *)run->out + pixel * run->out_step + c, value, live);
        }
    }
}

const lw_pool_kernel lw_pool_helium = {LW_TIER_HELIUM, pool, NULL};
#endif
