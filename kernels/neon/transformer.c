#include "kernels/neon/floats.h"

#include "kernels/shared/norm_template.h"
#include "kernels/shared/rotary_template.h"

const lw_norm_kernel lw_norm_neon = {LW_TIER_NEON, norm};
const lw_rotary_kernel lw_rotary_neon = {LW_TIER_NEON, rotary};
