extern "C" {
#include "kernels/activation.h"
}
#include "kernels/highway/floats.h"

#include "kernels/shared/float_template.h"

constexpr lw_float_kernel lw_float_highway = {LW_TIER_HIGHWAY, activate, softmax, gate};
