/* The choice of x86 tiers, apart from the instructions that ask the CPU, so that tests can pose as one. */
#ifndef LW_DISPATCH_CPU_CPU_X86_H
#define LW_DISPATCH_CPU_CPU_X86_H

#include "kernels/common.h"

typedef struct lw_x86_cpu {
    uint32_t leaf1_ecx, leaf7_ebx, leaf7_ecx, leaf7_1_eax; /* CPUID; 0 for a leaf that does not exist. */
    uint32_t (*read_xcr0)(void);                           /* Faults without OSXSAVE. */
} lw_x86_cpu;

lw_tiers lw_x86_tiers(const lw_x86_cpu *cpu, char *features, size_t capacity);

#endif
