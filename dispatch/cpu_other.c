/* Architectures without tiers of their own. */
#include "dispatch/cpu.h"

#if !defined(__x86_64__) && !defined(__aarch64__) && !defined(__riscv)
const lw_tiers lw_architecture_tiers = 0;

lw_tiers lw_detect_tiers(char *features, size_t capacity) {
    lw_format(features, capacity, "%s", "");
    return 1U << LW_TIER_SCALAR;
}
#endif
