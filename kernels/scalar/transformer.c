#include "kernels/scalar/floats.h"

#include "kernels/shared/norm_template.h"
#include "kernels/shared/rotary_template.h"

const lw_norm_kernel lw_norm_scalar = {LW_TIER_SCALAR, norm};
const lw_rotary_kernel lw_rotary_scalar = {LW_TIER_SCALAR, rotary};
