#define MULTIPLY_WIDE lw_multiply_wide_avx2
#include "kernels/avx2/winograd_template.h"

WINOGRAD_KERNEL(4, avx2, LW_TIER_AVX2, .macs_per_cycle = 28, .direct_macs_per_cycle = 28, .filters = 32,
                .inputs = 4, .outputs = 6);
WINOGRAD_KERNEL(2, avx2, LW_TIER_AVX2, .macs_per_cycle = 28, .direct_macs_per_cycle = 28, .filters = 24,
                .inputs = 4, .outputs = 6);
