#include "kernels/scalar/floats.h"

#ifdef LW_WITH_SLEEF
#define SLEEF(name, accuracy) Sleef_cinz_##name##f1_##accuracy##purec
#include "kernels/shared/sleef_template.h"

const lw_sleef_kernel lw_sleef_scalar = {LW_TIER_SCALAR, call_sleef};
#endif
