/* Architectures without detection. Firmware is built for one CPU, so it has the tiers that are built. */
#include "dispatch/cpu/cpu.h"

#if !defined(__x86_64__) && !defined(__aarch64__) && !defined(__riscv)
#if !defined(LW_WITH_DSP)
#define FEATURES ""
#elif !defined(LW_WITH_HELIUM)
#define FEATURES "dsp"
#elif __ARM_FEATURE_MVE & 2
#define FEATURES "dsp mve mve.fp"
#else
#define FEATURES "dsp mve"
#endif

const lw_tiers lw_architecture_tiers = LW_BUILT(DSP) ? LW_FEATURES(DSP) | LW_FEATURES(HELIUM) : 0;

lw_tiers lw_detect_tiers(char *features, size_t capacity) {
    lw_format(features, capacity, "%s", FEATURES);
    return LW_FEATURES(SCALAR) + LW_BUILT(DSP) + LW_BUILT(HELIUM);
}
#endif
