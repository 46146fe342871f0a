#include "kernels/avx2/floats.h"

#ifdef LW_WITH_SLEEF
#define SLEEF(name, accuracy, ...) Sleef_cinz_##name##f8_##accuracy##avx(__VA_ARGS__)
#include "kernels/shared/sleef_template.h"

const lw_sleef_kernel lw_sleef_avx2 = {LW_TIER_AVX2, call_sleef};
#endif
