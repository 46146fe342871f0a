#include "kernels/neon/floats.h"

#include "kernels/shared/plain_template.h"

const lw_plain_kernel lw_plain_neon = {LW_TIER_NEON, combine_plain};
