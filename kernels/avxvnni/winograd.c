/* F(2 x 2) is no gain over vpdpbusd. */
#include "kernels/avx2/winograd.h"
#include "kernels/avxvnni/dot.h"

#define DOT_PAIRS lw_dot_pairs256
#include "kernels/avx2/inner_product_template.h"

static void multiply_wide(const lw_inner_product_job *job, const lw_outlet *outlet) {
    multiply_rows(job, outlet, 2);
}

static void multiply_4(const lw_winograd_inputs *inputs, const lw_winograd_weights *weights, uint8_t *filters,
                       int32_t *products, const lw_winograd_sums *sums) {
    lw_winograd_multiply_4_avx2(inputs, weights, filters, products, sums, multiply_wide);
}

const lw_winograd_kernel lw_winograd_4x4_avxvnni = {
    .features = LW_FEATURES(AVXVNNI),
    .name = "winograd_4x4_avxvnni",
    .m = 4,
    LW_WINOGRAD_256_LAYOUT,
    .costs = {.macs_per_cycle = 32, .filters = 36, .inputs = 4, .outputs = 6},
    .transform_inputs = lw_winograd_inputs_4_avx2,
    .seal_inputs = lw_winograd_seal_4_avx2,
    .multiply = multiply_4,
};
