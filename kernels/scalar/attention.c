#include "kernels/attention.h"

#include "kernels/scalar/floats.h"
#include "kernels/shared/functions.h"

static void mask_scores(float *scores, const uint8_t *mask, size_t count, bool boolean) {
    for (size_t i = 0; i < count; i++) {
        const float given = lw_load_f32(mask + 4 * i);
        if (given == (boolean ? 0 : -__builtin_inff()))
            scores[i] = -__builtin_inff();
        else if (!boolean)
            scores[i] += given;
    }
}

static float weigh(float *scores, size_t count) {
    float greatest = -FLT_MAX;
    for (size_t i = 0; i < count; i++)
        greatest = greater_of(scores[i], greatest);
    int64_t sum = 0;
    for (size_t i = 0; i < count; i++) {
        const float exponent = scores[i] - greatest;
        scores[i] = exponent < LW_LEAST_EXPONENT ? 0 : exp_of(exponent);
        if (!__builtin_isnan(scores[i]))
            sum += round_even(scores[i] * (float)(1 << LW_WEIGHT_BITS));
    }
    return lw_normalizer(sum);
}

static bool scale_rows(const lw_float_rows *target, const uint8_t *source, ptrdiff_t source_stride,
                       const float *factors, size_t factor_step) {
    bool any_nan = false;
    for (size_t row = 0; row < target->rows; row++) {
        for (size_t i = 0; i < target->count; i++) {
            const float given = lw_load_f32(source + (ptrdiff_t)row * source_stride + 4 * i);
            const float scaled = lw_fma(given, factors[row * factor_step], 0);
            store_floats(target->data + (ptrdiff_t)row * target->stride + 4 * i, scaled, 1);
            any_nan |= __builtin_isnan(scaled);
        }
    }
    return any_nan;
}

const lw_attention_kernel lw_attention_scalar = {LW_TIER_SCALAR, NULL, 0, mask_scores, weigh, scale_rows};
