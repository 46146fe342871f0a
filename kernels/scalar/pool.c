#include "kernels/pool.h"
#include "kernels/shared/rounding.h"

static int32_t pool_one(const lw_pool_run *run, const lw_pool_stage *stage, const uint8_t *first) {
    int32_t greatest = INT8_MIN, sum = 0;
    float real_sum = 0;
    for (ptrdiff_t d = 0; d < (ptrdiff_t)run->taps[0]; d++) {
        for (ptrdiff_t h = 0; h < (ptrdiff_t)run->taps[1]; h++) {
            const ptrdiff_t line = d * run->tap_strides[0] + h * run->tap_strides[1];
            for (ptrdiff_t w = 0; w < (ptrdiff_t)run->taps[2]; w++) {
                const int32_t value = lw_byte_value(first[line + w * run->tap_strides[2]], stage->in.flip);
                greatest = value > greatest ? value : greatest;
                sum += value;
                if (stage->kind == LW_POOL_MEAN_FLOAT)
                    real_sum += stage->in.scale * (float)(value - stage->in.zero_point);
            }
        }
    }
    const int32_t n = run->divisor, zero = stage->out.zero_point;
    if (stage->kind == LW_POOL_GREATEST)
        return greatest;
    if (stage->kind == LW_POOL_MEAN_FLOAT)
        return lw_round_even(real_sum / (float)n / stage->out.scale + (float)zero);
    if (stage->kind == LW_POOL_MEAN_GLOBAL)
        return lw_round_even((float)(sum - n * stage->in.zero_point) * stage->ratio) + zero;
    return (sum + (sum < 0 ? -n : n) / 2) / n;
}

static void pool(const lw_pool_run *run, const lw_pool_stage *stage) {
    for (ptrdiff_t pixel = 0; pixel < (ptrdiff_t)run->pixels; pixel++) {
        const uint8_t *in = run->in + pixel * run->in_step;
        uint8_t *out = run->out + pixel * run->out_step;
        for (size_t c = 0; c < run->channels; c++)
            out[c] = (uint8_t)lw_clamp(pool_one(run, stage, in + c), stage->bounds.low, stage->bounds.high);
    }
}

const lw_pool_kernel lw_pool_scalar = {LW_TIER_SCALAR, pool, NULL};
