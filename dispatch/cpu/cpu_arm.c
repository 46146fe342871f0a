#if defined(__APPLE__)
#define _DARWIN_C_SOURCE /* For the types in sysctl.h. */
#endif
#include "dispatch/cpu/cpu.h"

#if defined(__aarch64__)
#include "dispatch/cpu/cpu_arm.h"

enum { DOTPROD, I8MM, BF16, SVE, SVE2, SVE_I8MM, FEATURES };

static const struct {
    char name[8];
    uint8_t word, bit;
    char sysctl[32]; /* Empty for SVE, which macOS offers only in streaming mode. */
} table[FEATURES] = {
    [DOTPROD] = {"dotprod", 0, 20, "hw.optional.arm.FEAT_DotProd"},
    [I8MM] = {"i8mm", 1, 13, "hw.optional.arm.FEAT_I8MM"},
    [BF16] = {"bf16", 1, 14, "hw.optional.arm.FEAT_BF16"},
    [SVE] = {"sve", 0, 22, ""},
    [SVE2] = {"sve2", 1, 1, ""},
    [SVE_I8MM] = {"svei8mm", 1, 9, ""},
};

const lw_tiers lw_architecture_tiers =
    1U << LW_TIER_NEON | 1U << LW_TIER_DOTPROD | 1U << LW_TIER_I8MM | 1U << LW_TIER_SVE;

lw_tiers lw_arm_tiers(const lw_arm_cpu *cpu, char *features, size_t capacity) {
    bool has[FEATURES];
    size_t length = features ? lw_format(features, capacity, "%s", "neon") : 0;
    for (unsigned i = 0; i < FEATURES; i++) {
        has[i] = cpu->hwcaps[table[i].word] >> table[i].bit & 1;
        if (has[i] && features)
            length += lw_format(features + length, capacity - length, " %s", table[i].name);
    }
    const bool i8mm = has[DOTPROD] && has[I8MM] && has[BF16];
    /* Kernels take the i8mm and sve tiers together to mean SVE's own i8mm, which a hypervisor might hide. */
    const bool sve = has[SVE] && (has[SVE_I8MM] || !i8mm);
    return 1U << LW_TIER_SCALAR | 1U << LW_TIER_NEON | (lw_tiers)has[DOTPROD] << LW_TIER_DOTPROD |
           (lw_tiers)i8mm << LW_TIER_I8MM | (lw_tiers)sve << LW_TIER_SVE;
}

lw_arm_cpu lw_arm_cpu_by_names(bool (*has)(const char *name)) {
    lw_arm_cpu cpu = {{0}};
    for (unsigned i = 0; i < FEATURES; i++)
        if (*table[i].sysctl && has(table[i].sysctl))
            cpu.hwcaps[table[i].word] |= (uint64_t)1 << table[i].bit;
    return cpu;
}

#if defined(__linux__) && __STDC_HOSTED__
#include <sys/auxv.h>

static lw_arm_cpu ask_system(void) {
    return (lw_arm_cpu){{getauxval(AT_HWCAP), getauxval(AT_HWCAP2)}};
}
#elif defined(__APPLE__)
#include <sys/sysctl.h>

static bool has_sysctl(const char *name) {
    int value = 0;
    size_t bytes = sizeof value;
    return sysctlbyname(name, &value, &bytes, NULL, 0) == 0 && value != 0;
}

static lw_arm_cpu ask_system(void) {
    return lw_arm_cpu_by_names(has_sysctl);
}
#else
static lw_arm_cpu ask_system(void) {
    return (lw_arm_cpu){{0}};
}
#endif

lw_tiers lw_detect_tiers(char *features, size_t capacity) {
    const lw_arm_cpu cpu = ask_system();
    return lw_arm_tiers(&cpu, features, capacity);
}
#endif
