#include "kernels/neon/floats.h"

#include "kernels/shared/extremes_template.h"
#include "kernels/shared/float_template.h"

const lw_extremes_kernel lw_extremes_neon = {LW_TIER_NEON, extremes};
const lw_float_kernel lw_float_neon = {LW_TIER_NEON, activate, softmax, gate};
