#include "kernels/sve/floats.h"

#include "kernels/shared/norm_template.h"
#include "kernels/shared/rotary_template.h"

const lw_norm_kernel lw_norm_sve = {LW_TIER_SVE, norm};
const lw_rotary_kernel lw_rotary_sve = {LW_TIER_SVE, rotary};
