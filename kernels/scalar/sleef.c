/* SLEEF's plain C rounds ties otherwise than its vectors do, which changes the last bit of a few results. So
 * where other tiers use its vectors, this one takes a lane of those that every such CPU has. */
#include "kernels/scalar/floats.h"

#ifdef LW_WITH_SLEEF
#if defined(__x86_64__)
#define SLEEF(name, accuracy, ...) Sleef_cinz_##name##f4_##accuracy##sse2(__VA_ARGS__)[0]
#define SLEEF_ARGUMENT _mm_set1_ps
#elif defined(__aarch64__)
#define SLEEF(name, accuracy, ...) Sleef_cinz_##name##f4_##accuracy##advsimdnofma(__VA_ARGS__)[0]
#define SLEEF_ARGUMENT vdupq_n_f32
#else
#define SLEEF(name, accuracy, ...) Sleef_cinz_##name##f1_##accuracy##purec(__VA_ARGS__)
#endif
#include "kernels/shared/sleef_template.h"

const lw_sleef_kernel lw_sleef_scalar = {LW_TIER_SCALAR, call_sleef};
#endif
