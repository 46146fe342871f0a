/* The tiers, which of them are built, and the tables that list their kernels. */
#ifndef LW_KERNELS_TIERS_H
#define LW_KERNELS_TIERS_H

#include <stdbool.h>
#include <stdint.h>

/* Within an architecture, lowest first. */
typedef enum lw_tier {
    LW_TIER_SCALAR,
    LW_TIER_HIGHWAY,
    LW_TIER_AVX2,
    LW_TIER_AVXVNNI,
    LW_TIER_AVX512,
    LW_TIER_NEON,
    LW_TIER_DOTPROD,
    LW_TIER_I8MM,
    LW_TIER_SVE,
    LW_TIER_HELIUM,
    LW_TIER_COUNT
} lw_tier;

/* A set of tiers, one bit each. */
typedef uint32_t lw_tiers;

static inline bool lw_has_tier(lw_tiers tiers, lw_tier tier) {
    return tiers >> tier & 1;
}

static inline bool lw_is_best_tier(lw_tiers tiers, lw_tier tier) {
    return tiers >> tier == 1;
}

/* Each kind of kernel has a table in its header: a macro of ROW(TIER, name) lines, best first. The header
 * declares the kernels from it, and dispatch makes an array of those that are built with TABLE(LW_ROW). */
#define LW_DECLARE_KERNELS(type, TABLE) TABLE(extern const type LW_DECLARED_ROW)
#define LW_DECLARED_ROW(TIER, name) name;
#define LW_ROW(TIER, name) LW_IF_##TIER(&name, ) // NOLINT(bugprone-macro-parentheses): it is a name

/* Each gives its arguments if the tier is built, and otherwise nothing. */
#define LW_IF_SCALAR(...) __VA_ARGS__
#ifdef LW_WITH_HIGHWAY
#define LW_IF_HIGHWAY(...) __VA_ARGS__
#else
#define LW_IF_HIGHWAY(...)
#endif
#ifdef LW_WITH_AVX2
#define LW_IF_AVX2(...) __VA_ARGS__
#else
#define LW_IF_AVX2(...)
#endif
#ifdef LW_WITH_AVXVNNI
#define LW_IF_AVXVNNI(...) __VA_ARGS__
#else
#define LW_IF_AVXVNNI(...)
#endif
#ifdef LW_WITH_AVX512
#define LW_IF_AVX512(...) __VA_ARGS__
#else
#define LW_IF_AVX512(...)
#endif
#ifdef LW_WITH_NEON
#define LW_IF_NEON(...) __VA_ARGS__
#else
#define LW_IF_NEON(...)
#endif
#ifdef LW_WITH_DOTPROD
#define LW_IF_DOTPROD(...) __VA_ARGS__
#else
#define LW_IF_DOTPROD(...)
#endif
#ifdef LW_WITH_I8MM
#define LW_IF_I8MM(...) __VA_ARGS__
#else
#define LW_IF_I8MM(...)
#endif
#ifdef LW_WITH_SVE
#define LW_IF_SVE(...) __VA_ARGS__
#else
#define LW_IF_SVE(...)
#endif
#ifdef LW_WITH_HELIUM
#define LW_IF_HELIUM(...) __VA_ARGS__
#else
#define LW_IF_HELIUM(...)
#endif

#endif
