#include "dispatch/cpu/cpu.h"

#if defined(__x86_64__)
#include "dispatch/cpu/cpu_x86.h"

#include <cpuid.h>

enum {
    SSSE3,
    SSE41,
    SSE42,
    POPCNT,
    AVX,
    FMA,
    F16C,
    AVX2,
    BMI2,
    AVXVNNI,
    AVX512F,
    AVX512DQ,
    AVX512BW,
    AVX512VL,
    AVX512VNNI,
    FEATURES
};
enum { OSXSAVE_BIT = 27, YMM_STATE = 0x06, ZMM_STATE = 0xe6 };

const lw_tiers lw_architecture_tiers = 1U << LW_TIER_AVX2 | 1U << LW_TIER_AVXVNNI | 1U << LW_TIER_AVX512;

static bool has_all(uint32_t found, uint32_t wanted) {
    return (found & wanted) == wanted;
}

lw_tiers lw_x86_tiers(const lw_x86_cpu *cpu, char *features, size_t capacity) {
    const uint32_t saved_state = cpu->leaf1_ecx >> OSXSAVE_BIT & 1 ? cpu->read_xcr0() : 0;
    const struct {
        const char *name;
        uint32_t word, bit, state; /* A feature counts only if the OS saves its registers. */
    } table[FEATURES] = {
        [SSSE3] = {"ssse3", cpu->leaf1_ecx, 9, 0},
        [SSE41] = {"sse4.1", cpu->leaf1_ecx, 19, 0},
        [SSE42] = {"sse4.2", cpu->leaf1_ecx, 20, 0},
        [POPCNT] = {"popcnt", cpu->leaf1_ecx, 23, 0},
        [AVX] = {"avx", cpu->leaf1_ecx, 28, YMM_STATE},
        [FMA] = {"fma", cpu->leaf1_ecx, 12, YMM_STATE},
        [F16C] = {"f16c", cpu->leaf1_ecx, 29, YMM_STATE},
        [AVX2] = {"avx2", cpu->leaf7_ebx, 5, YMM_STATE},
        [BMI2] = {"bmi2", cpu->leaf7_ebx, 8, 0},
        [AVXVNNI] = {"avx-vnni", cpu->leaf7_1_eax, 4, YMM_STATE},
        [AVX512F] = {"avx512f", cpu->leaf7_ebx, 16, ZMM_STATE},
        [AVX512DQ] = {"avx512dq", cpu->leaf7_ebx, 17, ZMM_STATE},
        [AVX512BW] = {"avx512bw", cpu->leaf7_ebx, 30, ZMM_STATE},
        [AVX512VL] = {"avx512vl", cpu->leaf7_ebx, 31, ZMM_STATE},
        [AVX512VNNI] = {"avx512vnni", cpu->leaf7_ecx, 11, ZMM_STATE},
    };
    uint32_t found = 0;
    size_t length = 0;
    for (unsigned i = 0; i < FEATURES; i++) {
        if (!(table[i].word >> table[i].bit & 1) || !has_all(saved_state, table[i].state))
            continue;
        found |= 1U << i;
        if (features)
            length +=
                lw_format(features + length, capacity - length, "%s%s", length ? " " : "", table[i].name);
    }

    lw_tiers tiers = 1U << LW_TIER_SCALAR;
    if (has_all(found, 1U << SSSE3 | 1U << SSE41 | 1U << SSE42 | 1U << POPCNT))
        tiers |= 1U << LW_TIER_HIGHWAY;
    if (!has_all(found, 1U << AVX | 1U << FMA | 1U << F16C | 1U << AVX2 | 1U << BMI2))
        return tiers;
    tiers |= 1U << LW_TIER_AVX2;
    if (has_all(found, 1U << AVXVNNI))
        tiers |= 1U << LW_TIER_AVXVNNI;
    if (has_all(found, 1U << AVX512F | 1U << AVX512DQ | 1U << AVX512BW | 1U << AVX512VL | 1U << AVX512VNNI))
        tiers |= 1U << LW_TIER_AVX512;
    return tiers;
}

static uint32_t read_xcr0(void) {
    uint32_t low, high;
    __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    return low;
}

lw_tiers lw_detect_tiers(char *features, size_t capacity) {
    lw_x86_cpu cpu = {.read_xcr0 = read_xcr0};
    unsigned unused, last_subleaf = 0;
    __get_cpuid(1, &unused, &unused, &cpu.leaf1_ecx, &unused);
    __get_cpuid_count(7, 0, &last_subleaf, &cpu.leaf7_ebx, &cpu.leaf7_ecx, &unused);
    if (last_subleaf >= 1)
        __get_cpuid_count(7, 1, &cpu.leaf7_1_eax, &unused, &unused, &unused);
    lw_tiers tiers = lw_x86_tiers(&cpu, features, capacity);
#ifdef LW_EMULATE_X86
    /* In this test build the higher tiers' sources are lowered to AVX2. */
    if (lw_has_tier(tiers, LW_TIER_AVX2))
        tiers |= lw_architecture_tiers;
#endif
    return tiers;
}
#endif
