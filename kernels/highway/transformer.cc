extern "C" {
#include "kernels/transformer.h"
}
#include "kernels/highway/floats.h"

#include "kernels/shared/norm_template.h"
#include "kernels/shared/rotary_template.h"

constexpr lw_norm_kernel lw_norm_highway = {LW_TIER_HIGHWAY, norm};
constexpr lw_rotary_kernel lw_rotary_highway = {LW_TIER_HIGHWAY, rotary};
