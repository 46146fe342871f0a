/* The choice of AArch64 tiers, posing as CPUs. */
#include "tests/support/expect.h"

#if defined(__aarch64__) && defined(__linux__)
#include "dispatch/cpu/cpu_arm.h"

#include <asm/hwcap.h>

enum {
    NEON = 1 << LW_TIER_SCALAR | 1 << LW_TIER_NEON,
    DOTPROD = NEON | 1 << LW_TIER_DOTPROD,
    I8MM = DOTPROD | 1 << LW_TIER_I8MM,
    SVE = 1 << LW_TIER_SVE
};

Test(cpu_arm, a_tier_needs_every_one_of_its_features) {
    const struct {
        uint64_t without[2];
        lw_tiers left;
    } cases[] = {{{0, 0}, I8MM | SVE},
                 {{~0ULL, ~0ULL}, NEON},
                 {{HWCAP_ASIMDDP, 0}, NEON | SVE},
                 {{HWCAP_ASIMDDP, ~0ULL}, NEON | SVE},
                 {{HWCAP_SVE, 0}, I8MM},
                 {{HWCAP_SVE, ~0ULL}, DOTPROD},
                 {{0, HWCAP2_I8MM}, DOTPROD | SVE},
                 {{0, HWCAP2_BF16}, DOTPROD | SVE},
                 {{0, HWCAP2_SVEI8MM}, I8MM},
                 {{0, HWCAP2_SVE2}, I8MM | SVE}};
    for (size_t i = 0; i < LW_COUNT_OF(cases); i++) {
        const lw_arm_cpu cpu = {{~cases[i].without[0], ~cases[i].without[1]}};
        cr_expect_eq(lw_arm_tiers(&cpu, NULL, 0), cases[i].left, "case %zu", i);
    }
}

static bool apple_m1_has(const char *name) {
    return strcmp(name, "hw.optional.arm.FEAT_DotProd") == 0;
}

static bool has_anything(const char *name) {
    return name != NULL;
}

Test(cpu_arm, names_stand_for_features) {
    char features[256] = "";
    lw_arm_cpu cpu = lw_arm_cpu_by_names(apple_m1_has);
    cr_expect_eq(lw_arm_tiers(&cpu, NULL, 0), DOTPROD);
    cpu = lw_arm_cpu_by_names(has_anything);
    cr_expect_eq(lw_arm_tiers(&cpu, features, sizeof features), I8MM);
    cr_expect_str_eq(features, "neon dotprod i8mm bf16");
}
#endif
