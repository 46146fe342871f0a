#include "kernels/scalar/floats.h"

#include "kernels/shared/float_template.h"

const lw_float_kernel lw_float_scalar = {LW_TIER_SCALAR, activate, softmax, gate};
