/* The limits of the tier: the rate of its multiply instruction alone, and of the bare inner loops that give
 * exact sums. They are in assembly so that no compiler can change what is measured. */
#include "bench/harness/bench.h"

#include <string.h>

enum { STEPS = 192, STEP_BYTES = 128 }; /* The operands stay in the first-level cache. */

typedef struct probe {
    const char *tier, *item, *name, *instructions;
    void (*run)(void *operands);
    int products; /* In one step. */
} probe;

// clang-format off
#if defined(__x86_64__)

/* %0 walks over the operands. A step's weights come first, then the rows' values to broadcast. */
#define LOOP(name, step)                                                                                     \
    static void name(void *operands) {                                                                       \
        long steps = STEPS;                                                                                  \
        __asm__ volatile(".p2align 6\n1:\n.rept 2\n" step "sub $-128, %0\n.endr\n"                           \
                         "sub $2, %1\njg 1b\nvzeroupper"                                                     \
                         : "+r"(operands), "+r"(steps) :                                                     \
                         : "cc", "memory", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7",   \
                           "xmm8", "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15");            \
    }
#define TWELVE(instruction) ".irp i,0,1,2,3,4,5,6,7,8,9,10,11\n" instruction "\n.endr\n"

#define PAIR_ROW(offset, left, right)                                                                        \
    "vpbroadcastd " #offset "(%0), %%ymm14\n"                                                                \
    "vpmaddwd %%ymm12, %%ymm14, %%ymm15\nvpmaddwd %%ymm13, %%ymm14, %%ymm14\n"                               \
    "vpaddd %%ymm15, %%ymm" #left ", %%ymm" #left "\nvpaddd %%ymm14, %%ymm" #right ", %%ymm" #right "\n"

/* Winograd's inner product: (a0 + w1)(a1 + w0) holds two products, less terms that are summed apart. */
#define IDENTITY_ROW(offset, left, right)                                                                    \
    "vpbroadcastd " #offset "(%0), %%ymm12\nvpbroadcastd " #offset "+4(%0), %%ymm13\n"                       \
    "vpaddw %%ymm8, %%ymm12, %%ymm14\nvpaddw %%ymm9, %%ymm13, %%ymm15\n"                                     \
    "vpmaddwd %%ymm14, %%ymm15, %%ymm14\nvpaddd %%ymm14, %%ymm" #left ", %%ymm" #left "\n"                   \
    "vpaddw %%ymm10, %%ymm12, %%ymm12\nvpaddw %%ymm11, %%ymm13, %%ymm13\n"                                   \
    "vpmaddwd %%ymm12, %%ymm13, %%ymm12\nvpaddd %%ymm12, %%ymm" #right ", %%ymm" #right "\n"

LOOP(multiply_avx2, TWELVE("vpmaddwd %%ymm14, %%ymm15, %%ymm\\i"))
LOOP(pairs_avx2, "vmovdqa (%0), %%ymm12\nvmovdqa 32(%0), %%ymm13\n"
     PAIR_ROW(64, 0, 1) PAIR_ROW(68, 2, 3) PAIR_ROW(72, 4, 5)
     PAIR_ROW(76, 6, 7) PAIR_ROW(80, 8, 9) PAIR_ROW(84, 10, 11))
LOOP(identity_avx2, "vmovdqa (%0), %%ymm8\nvmovdqa 32(%0), %%ymm9\n"
     "vmovdqa 64(%0), %%ymm10\nvmovdqa 96(%0), %%ymm11\n"
     IDENTITY_ROW(0, 0, 1) IDENTITY_ROW(8, 2, 3) IDENTITY_ROW(16, 4, 5) IDENTITY_ROW(24, 6, 7))
LOOP(dot_avxvnni, TWELVE("%{vex%} vpdpbusd %%ymm14, %%ymm15, %%ymm\\i"))
LOOP(dot_avx512, TWELVE("vpdpbusd %%zmm14, %%zmm15, %%zmm\\i"))

static const probe probes[] = {
    {"avx2", "multiply", "vpmaddwd", "vpmaddwd", multiply_avx2, 12 * 16},
    {"avx2", "exact", "pairs", "vpmaddwd + vpaddd", pairs_avx2, 12 * 16},
    {"avx2", "exact", "identity", "2 vpaddw + vpmaddwd + vpaddd", identity_avx2, 8 * 32},
    {"avxvnni", "multiply", "vpdpbusd", "vpdpbusd (256 bits)", dot_avxvnni, 12 * 32},
    {"avx512", "multiply", "vpdpbusd", "vpdpbusd (512 bits)", dot_avx512, 12 * 64},
    {NULL, NULL, NULL, NULL, NULL, 0}};

#elif defined(__aarch64__)

#define LOOP(name, step)                                                                                     \
    static void name(void *operands) {                                                                       \
        long steps = STEPS;                                                                                  \
        __asm__ volatile("ld1 {v0.16b, v1.16b}, [%1]\n.p2align 4\n1:\n" step "subs %0, %0, 1\nb.gt 1b"       \
                         : "+r"(steps) : "r"(operands)                                                       \
                         : "cc", "memory", "v0", "v1", "v2", "v3", "v4", "v5", "v16", "v17", "v18", "v19",   \
                           "v20", "v21", "v22", "v23", "v24", "v25", "v26", "v27", "v28", "v29", "v30",      \
                           "v31");                                                                           \
    }
#define SIXTEEN(instruction) ".irp i,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n" instruction "\n.endr\n"

/* sdot and smmla vi.4s, v0.16b, v1.16b are given by their codes, which any assembler takes. */
LOOP(multiply_neon, SIXTEEN("smull v\\i\\().8h, v0.8b, v1.8b"))
LOOP(widened_neon, SIXTEEN("smlal v\\i\\().4s, v0.4h, v1.4h"))
#define FOUR(instruction) ".irp i,2,3,4,5\n" instruction "\n.endr\n"
LOOP(differences_neon, FOUR("smull v\\i\\().8h, v0.8b, v1.8b") FOUR("smlsl v\\i\\().8h, v1.8b, v0.8b")
     FOUR("sadalp v2\\i\\().4s, v\\i\\().8h"))
LOOP(dot_dotprod, SIXTEEN(".inst 0x4e819400 + \\i"))
LOOP(matrix_i8mm, SIXTEEN(".inst 0x4e81a400 + \\i"))

static const probe probes[] = {
    {"neon", "multiply", "smull", "smull (8 bits)", multiply_neon, 16 * 8},
    {"neon", "exact", "widened", "smlal (16 bits)", widened_neon, 16 * 4},
    {"neon", "exact", "differences", "smull + smlsl + sadalp", differences_neon, 4 * 16},
    {"dotprod", "multiply", "sdot", "sdot", dot_dotprod, 16 * 16},
    {"i8mm", "multiply", "smmla", "smmla", matrix_i8mm, 16 * 32},
    {NULL, NULL, NULL, NULL, NULL, 0}};

#else
static const probe probes[] = {{NULL, NULL, NULL, NULL, NULL, 0}};
#endif
// clang-format on

/* The tier in use; or, if that has no probe, the best one below it that the CPU runs. */
static const char *probed_tier(void) {
    const lw_context context = bench_context(1);
    lw_machine machine;
    bench_check(lw_query_machine(&context, &machine, &bench_error));
    const char *best = "";
    char *rest = machine.tiers;
    for (const char *tier = ""; rest && strcmp(tier, machine.tier) != 0;) {
        tier = strsep(&rest, " ");
        for (const probe *at = probes; at->run; at++)
            if (strcmp(at->tier, tier) == 0)
                best = at->tier;
    }
    return best;
}

/* The filter does not apply: these are the yardstick for whatever it leaves. */
BENCH_SUITE(peak, "the rates of the tier's multiply instruction and of its exact inner loops") {
    const char *tier = probed_tier();
    uint64_t state = 0, *operands = bench_alloc((size_t)STEPS * STEP_BYTES);
    for (size_t i = 0; i < (size_t)STEPS * STEP_BYTES / sizeof *operands; i++)
        operands[i] = bench_random(&state);
    for (const probe *at = probes; at->run; at++) {
        const bench_case test = {.run = at->run,
                                 .state = operands,
                                 .label = at->instructions,
                                 .operations = 2.0 * STEPS * at->products};
        if (strcmp(at->tier, tier) == 0)
            bench_add(bench_text("peak/%s", at->item), at->name, &test);
    }
}
