#include "kernels/common.h"

#ifdef LW_WITH_SLEEF
#include <sleef.h>

enum { LANES = 1 };
typedef float floats;

LW_INLINE float exponential(float x) {
    return Sleef_cinz_expf1_u10purec(x);
}

LW_INLINE float if_below(float a, float b, float then, float otherwise) {
    return a < b ? then : otherwise;
}

#define greater_of(a, b) if_below(b, a, a, b)
#define lesser_of(a, b) if_below(a, b, a, b)
#define magnitude __builtin_fabsf
#define with_sign __builtin_copysignf
#define spread(x) ((float)(x))
#define greatest_lane spread
#define sum_of_lanes spread
#define load_floats(source, count, fill) lw_load_f32(source)
#define store_floats(target, value, count) memcpy(target, &(float){value}, sizeof(float))

#include "kernels/shared/float_template.h"

const lw_float_kernel lw_float_scalar = {LW_TIER_SCALAR, activate, softmax};
#endif
