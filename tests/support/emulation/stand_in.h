/* Stand-ins for the AVX-512 and VNNI intrinsics that LLVM does not turn into generic operations.
 *
 * A link error about lw_stand_in_a_b asks for llvm.x86.avx512.a.b. Its arguments are in the `declare` line of
 * the .ll file beside the kernel's object. Take a mask as `unsigned`, and read only its lanes' bits. */
#ifndef LW_TESTS_STAND_IN_H
#define LW_TESTS_STAND_IN_H

#include <immintrin.h>
#include <stdint.h>
#include <string.h>

/* A sanitizer would only slow down what stands for one instruction. */
#define STAND_IN(result, name) __attribute__((no_sanitize("undefined"))) result lw_stand_in_##name

#define VECTOR(name, element, lanes)                                                                         \
    typedef element name __attribute__((vector_size(sizeof(element) * (lanes))))
VECTOR(i8x16, int8_t, 16);
VECTOR(u8x16, uint8_t, 16);
VECTOR(i16x16, int16_t, 16);
VECTOR(u16x16, uint16_t, 16);
VECTOR(i16x32, int16_t, 32);
VECTOR(i32x16, int32_t, 16);
VECTOR(u32x16, uint32_t, 16);
VECTOR(i64x8, int64_t, 8);
VECTOR(u64x8, uint64_t, 8);

#define LOW(v) ((__m256i)__builtin_shufflevector((i64x8)(v), (i64x8)(v), 0, 1, 2, 3))
#define HIGH(v) ((__m256i)__builtin_shufflevector((i64x8)(v), (i64x8)(v), 4, 5, 6, 7))
#define JOIN(low, high)                                                                                      \
    ((__m512i)__builtin_shufflevector((__m256i)(low), (__m256i)(high), 0, 1, 2, 3, 4, 5, 6, 7))

/* Puts `old` back in the lanes of `result` whose bit in `mask` is clear. */
#define KEEP_UNMASKED(result, old, mask)                                                                     \
    for (unsigned lane = 0; lane < sizeof(result) / sizeof((result)[0]); lane++)                             \
    ((result)[lane] = (mask) >> lane & 1 ? (result)[lane] : (old)[lane])

#endif
