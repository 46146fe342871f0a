#include "kernels/neon/floats.h"

#ifdef LW_WITH_SLEEF
#define SLEEF(name, accuracy, ...) Sleef_cinz_##name##f4_##accuracy##advsimdnofma(__VA_ARGS__)
#include "kernels/shared/sleef_template.h"

const lw_sleef_kernel lw_sleef_neon = {LW_TIER_NEON, call_sleef};
#endif
