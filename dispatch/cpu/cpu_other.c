/* Architectures without detection. Firmware is built for one CPU, so it has Helium if the compiler says so.
 */
#include "dispatch/cpu/cpu.h"

#if !defined(__x86_64__) && !defined(__aarch64__) && !defined(__riscv)
const lw_tiers lw_architecture_tiers = LW_BUILT(HELIUM);

lw_tiers lw_detect_tiers(char *features, size_t capacity) {
    lw_format(features, capacity, "%s", lw_architecture_tiers ? "mve mve.fp" : "");
    return 1U << LW_TIER_SCALAR | lw_architecture_tiers;
}
#endif
