/* F(2 x 2) is no gain over vpdpbusd. */
#include "kernels/avxvnni/dot.h"

#define DOT_PAIRS lw_dot_pairs256
#include "kernels/avx2/identity_template.h"

static __attribute__((noinline)) void multiply_wide(const lw_identity_job *job, const lw_outlet *outlet) {
    multiply_rows(job, outlet, 2);
}

#define MULTIPLY_WIDE multiply_wide
#include "kernels/avx2/winograd_template.h"

WINOGRAD_KERNEL(4, avxvnni, LW_TIER_AVXVNNI, .macs_per_cycle = 32, .direct_macs_per_cycle = 62, .filters = 36,
                .inputs = 4, .outputs = 6);
