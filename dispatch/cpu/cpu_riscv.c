#include "dispatch/cpu/cpu.h"

#if defined(__riscv)
const lw_tiers lw_architecture_tiers = 0;

#if defined(__linux__) && __STDC_HOSTED__
#include <sys/auxv.h>
#include <sys/prctl.h>

/* Linux has a bit for each letter of the ISA. An administrator may have turned vectors off, which prctl
 * tells; where it does not know the request, the bit alone decides. */
static bool has_vectors(void) {
    enum { GET_VECTOR_CONTROL = 70, CURRENT_STATE = 3, OFF = 1 };
    const int control = prctl(GET_VECTOR_CONTROL, 0, 0, 0, 0);
    return (getauxval(AT_HWCAP) >> ('V' - 'A') & 1) && (control < 0 || (control & CURRENT_STATE) != OFF);
}
#else
static bool has_vectors(void) {
#if defined(__riscv_v)
    return true;
#else
    return false;
#endif
}
#endif

lw_tiers lw_detect_tiers(char *features, size_t capacity) {
    const bool vectors = has_vectors();
    lw_format(features, capacity, "%s", vectors ? "v" : "");
    return 1U << LW_TIER_SCALAR | (lw_tiers)vectors << LW_TIER_HIGHWAY;
}
#endif
