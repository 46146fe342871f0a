/* The choice of AArch64 tiers, apart from asking the system, so that tests can pose as a CPU. */
#ifndef LW_DISPATCH_CPU_CPU_ARM_H
#define LW_DISPATCH_CPU_CPU_ARM_H

#include "kernels/common.h"

typedef struct lw_arm_cpu {
    uint64_t hwcaps[2]; /* Linux's AT_HWCAP and AT_HWCAP2. Other systems' answers are put in these terms. */
} lw_arm_cpu;

lw_tiers lw_arm_tiers(const lw_arm_cpu *cpu, char *features, size_t capacity);

/* From a function that answers as macOS's sysctl does. */
lw_arm_cpu lw_arm_cpu_by_names(bool (*has)(const char *name));

#endif
