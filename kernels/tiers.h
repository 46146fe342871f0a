/* The tiers, which of them are built, and the tables that list their kernels. */
#ifndef LW_KERNELS_TIERS_H
#define LW_KERNELS_TIERS_H

#include <stdbool.h>
#include <stdint.h>

/* Within an architecture, lowest first. Each stands for a set of CPU features, and its name is a ceiling. */
#define LW_TIERS(TIER)                                                                                       \
    TIER(SCALAR, "scalar")                                                                                   \
    TIER(HIGHWAY, "highway")                                                                                 \
    TIER(AVX2, "avx2")                                                                                       \
    TIER(AVXVNNI, "avxvnni")                                                                                 \
    TIER(AVX512, "avx512")                                                                                   \
    TIER(NEON, "neon")                                                                                       \
    TIER(DOTPROD, "dotprod")                                                                                 \
    TIER(I8MM, "i8mm")                                                                                       \
    TIER(SVE, "sve")                                                                                         \
    TIER(DSP, "dsp")                                                                                         \
    TIER(HELIUM, "helium")

/* Firmware is compiled for one core, so the compiler's own macros say what it has, and no build system need.
 */
#if defined(__ARM_ARCH_PROFILE) && __ARM_ARCH_PROFILE == 'M'
#define LW_HOSTED 0
#ifndef LW_SMALL_STACK
#define LW_SMALL_STACK
#endif
#ifdef __ARM_FEATURE_DSP
#define LW_WITH_DSP 1
#endif
#ifdef __ARM_FEATURE_MVE
#define LW_WITH_HELIUM 1
#elif defined(LW_WITH_DSP)
#define LW_WITH_DSP_ALONE 1 /* For rows that would only take flash beside Helium's. */
#endif
#else
#define LW_HOSTED __STDC_HOSTED__
#endif

#define LW_TIER_ENUMERATOR(TIER, name) LW_TIER_##TIER,
typedef enum lw_tier { LW_TIERS(LW_TIER_ENUMERATOR) LW_TIER_COUNT } lw_tier;

/* A set of tiers, one bit each. */
typedef uint32_t lw_tiers;
#define LW_FEATURES(TIER) (1U << LW_TIER_##TIER)

static inline bool lw_has_tier(lw_tiers tiers, lw_tier tier) {
    return tiers >> tier & 1;
}

static inline bool lw_has_features(lw_tiers tiers, lw_tiers features) {
    return (tiers & features) == features;
}

/* Each kind of kernel has a table in its header: a macro of ROW(TIER, name) lines, best first. The header
 * declares the kernels from it, and dispatch makes an array of those that are built with TABLE(LW_ROW). */
#define LW_DECLARE_KERNELS(type, TABLE) TABLE(extern const type LW_DECLARED_ROW)
#define LW_DECLARED_ROW(TIER, name) name;
#define LW_ROW(TIER, name) LW_IF_BUILT(TIER)(&name, ) // NOLINT(bugprone-macro-parentheses): it is a name

/* LW_IF_BUILT(TIER)(...) gives its arguments if the build defines LW_WITH_<TIER> as 1, and otherwise nothing.
 * Only a 1 is pasted into a macro with a comma, which makes LW_KEEP the second argument in place of LW_DROP.
 */
#define LW_WITH_SCALAR 1
#define LW_IF_BUILT(TIER) LW_IF_EXPANDED(LW_WITH_##TIER)
#define LW_IF_EXPANDED(flag) LW_IF_ONE(flag)
#define LW_IF_ONE(flag) LW_SECOND_EXPANDED(LW_COMMA_IF_##flag LW_KEEP, LW_DROP, )
#define LW_COMMA_IF_1 ,
#define LW_SECOND_EXPANDED(...) LW_SECOND(__VA_ARGS__)
#define LW_SECOND(first, second, ...) second
#define LW_KEEP(...) __VA_ARGS__
#define LW_DROP(...)

#endif
