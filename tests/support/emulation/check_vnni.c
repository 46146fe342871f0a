/* Holds AVX-VNNI's four instructions, in both widths and every addressing mode, against their definition in
 * AVX2. On a CPU that has them this checks the definition, and on any other it checks trap_vnni.c. Last, it
 * prints where the instructions of the library's own GEMM ran: "trapped" or "hardware". */
#include "tests/support/emulation/trap_vnni.h"
#include "tests/support/random.h"
#include "tests/support/tiers.h"

#include <immintrin.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static __m256i sums, a, b;

/* Each product alone is exact in the 16-bit multiply and add, if its partner is masked out. */
static __m256i define(bool on_words, bool saturates, size_t lanes) {
    __m256i products[4] = {0};
    for (int i = 0; i < (on_words ? 2 : 4); i++) {
        const __m256i alone =
            _mm256_and_si256(a, _mm256_set1_epi32((int)(on_words ? 0xffffU << 16 * i : 0xffU << 8 * i)));
        products[i] = on_words ? _mm256_madd_epi16(alone, b)
                               : _mm256_madd_epi16(_mm256_maddubs_epi16(alone, b), _mm256_set1_epi16(1));
    }
    __v8si result = {0};
    for (size_t lane = 0; lane < lanes; lane++) {
        int64_t sum = ((__v8si)sums)[lane];
        for (int i = 0; i < 4; i++)
            sum += ((__v8si)products[i])[lane];
        result[lane] = saturates && sum != (int32_t)sum ? (sum < 0 ? INT32_MIN : INT32_MAX) : (int32_t)sum;
    }
    return (__m256i)result;
}

static void compare(const char *instruction, __m256i found) {
    const __m256i wanted =
        define(strstr(instruction, "wssd"), strstr(instruction, "sds "), strstr(instruction, "ymm") ? 8 : 4);
    if (_mm256_movemask_epi8(_mm256_cmpeq_epi8(found, wanted)) != -1) {
        fprintf(stderr, "check_vnni: %s gives a wrong result\n", instruction);
        exit(EXIT_FAILURE);
    }
}

/* Vector registers `to` and `from` get sums and a, and 1 and 14 get b. `setup` aims `operand` at b, whose
 * address is in rdi. */
#define RUN(name, width, to, from, setup, operand)                                                           \
    do {                                                                                                     \
        __m256i found;                                                                                       \
        __asm__ volatile("vmovdqa %[sums], %%ymm" to "; vmovdqa %[a], %%ymm" from ";"                        \
                         "vmovdqa %[b], %%ymm1; vmovdqa %[b], %%ymm14; lea %[b], %%rdi;" setup ";"           \
                         "%{vex%} " name " " operand ", %%" width from ", %%" width to ";"                   \
                         "vmovdqu %%ymm" to ", %[found]"                                                     \
                         : [found] "=m"(found)                                                               \
                         : [sums] "m"(sums), [a] "m"(a), [b] "m"(b)                                          \
                         : "rax", "rcx", "rdx", "rsi", "rdi", "r9", "r12", "r13", "xmm1", "xmm14", "xmm" to, \
                           "xmm" from);                                                                      \
        compare(name " " operand " to " width to, found);                                                    \
    } while (0)

#define EVERY_MODE(name, width)                                                                              \
    RUN(name, width, "0", "2", "", "%%" width "1");                                                          \
    RUN(name, width, "15", "8", "", "%%" width "14");                                                        \
    RUN(name, width, "3", "12", "", "(%%rdi)");                                                              \
    RUN(name, width, "9", "4", "lea 100(%%rdi), %%rax", "-100(%%rax)");                                      \
    RUN(name, width, "5", "6", "lea -70000(%%rdi), %%r9", "70000(%%r9)");                                    \
    RUN(name, width, "7", "10", "mov %%rdi, %%r12", "(%%r12)");                                              \
    RUN(name, width, "11", "13", "mov %%rdi, %%r13", "(%%r13)");                                             \
    RUN(name, width, "0", "2", "lea -24(%%rdi), %%rsi; mov $3, %%r12", "(%%rsi, %%r12, 8)");                 \
    RUN(name, width, "0", "2", "lea 300(%%rdi), %%r13; mov $5, %%rcx", "-310(%%r13, %%rcx, 2)");             \
    RUN(name, width, "0", "2", "lea -8(%%rdi), %%rdx; shr $2, %%rdx", "8(, %%rdx, 4)");                      \
    RUN(name, width, "0", "2", "sub %%rsp, %%rdi", "(%%rsp, %%rdi)");                                        \
    RUN(name, width, "0", "2", "", "%[b]") /* Relative to rip. */

#define CHECK(name)                                                                                          \
    static void check_##name(void) {                                                                         \
        EVERY_MODE(#name, "xmm");                                                                            \
        EVERY_MODE(#name, "ymm");                                                                            \
    }

CHECK(vpdpbusd)
CHECK(vpdpbusds)
CHECK(vpdpwssd)
CHECK(vpdpwssds)

/* Often the extremes, which make sums wrap or saturate. */
static __m256i draw(rng *random) {
    __v8si value;
    for (int lane = 0; lane < 8; lane++) {
        const int32_t any = (int32_t)rng_next(random);
        value[lane] = (int32_t)RNG_PICK(random, any, any, -1, INT32_MAX, INT32_MIN, 0x7f7f7f7f, -0x7fff8000);
    }
    return (__m256i)value;
}

int main(void) {
    rng random = {1};
    for (int trial = 0; trial < 100; trial++) {
        sums = draw(&random), a = draw(&random), b = draw(&random);
        check_vpdpbusd(), check_vpdpbusds(), check_vpdpwssd(), check_vpdpwssds();
    }
    static const int8_t zeros[64 * 64];
    static int32_t products[64 * 64];
    const lw_tensor matrix = lw_matrix(LW_INT8, zeros, 64, 64),
                    output = lw_matrix(LW_INT32, products, 64, 64);
    const lw_gemm_command command = lw_make_gemm(&matrix, &matrix, NULL, &output);
    const lw_context context = {.struct_size = sizeof context, .isa = "avxvnni"};
    const unsigned long before = trapped_vnni_count();
    lw_info info;
    if (lw_query(&context, &command, sizeof command, &info, NULL) != LW_OK ||
        !kernel_is_of_tier(info.kernel, "avxvnni") ||
        lw_execute(&context, &command, sizeof command, NULL) != LW_OK) {
        fputs("check_vnni: the library ran no kernel of the avxvnni tier\n", stderr);
        return EXIT_FAILURE;
    }
    puts(trapped_vnni_count() > before ? "trapped" : "hardware");
    return EXIT_SUCCESS;
}
