#include "kernels/sve/floats.h"

#include "kernels/shared/float_template.h"

const lw_float_kernel lw_float_sve = {LW_TIER_SVE, activate, softmax, gate};
