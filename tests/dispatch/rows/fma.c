/* The forms for CPUs without a fused multiply-add or a square root, against libm's. */
#include "kernels/shared/fma.h"

#include "tests/dispatch/rows/trial.h"

#include <math.h>

static bool same(float a, float b) {
    return lw_bits_of_float(a) == lw_bits_of_float(b) || (isnan(a) && isnan(b));
}

static float draw_any(rng *random) {
    const int64_t bits = RNG_PICK(random, 0, 0x7f800000, 0x007fffff, 0x7ffff000, 0x7fffffff, 0x7fffffff);
    const uint32_t noise = (uint32_t)rng_next(random);
    return lw_float_of_bits(((uint32_t)bits & (bits == 0x7f800000 ? ~0U : noise)) | (noise & 0x80000000));
}

Test(without_instructions, a_fused_step_and_a_root_round_once) {
    FOR_EACH_SEED (seed, 50000) {
        rng random = {seed};
        const float a = draw_any(&random), b = draw_any(&random), c = draw_any(&random);
        if (!same(lw_fma_in_doubles(a, b, c), fmaf(a, b, c)) || !same(lw_sqrt_by_digits(a), sqrtf(a)))
            cr_assert_fail("%a, %a, %a", (double)a, (double)b, (double)c);
    }
}
