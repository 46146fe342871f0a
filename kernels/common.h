/* What every kernel may use. Kernels are leaf functions of pointers and sizes, and know no descriptor. */
#ifndef LW_KERNELS_COMMON_H
#define LW_KERNELS_COMMON_H

#include "kernels/tiers.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Whether this is a build for firmware, which has little stack, flash and scratch, and one thread. */
#ifdef LW_SMALL_STACK
#define LW_FIRMWARE true
#else
#define LW_FIRMWARE false
#endif

/* For shared bodies whose constant arguments must fold away. */
#define LW_INLINE static inline __attribute__((always_inline))
/* For a header's function of which each file should have one copy. GCC knows which registers such a function
 * changes, so its callers keep their vectors in the others. */
#define LW_OUTLINE static __attribute__((noinline, unused))
#ifdef __has_feature
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#define LW_UNROLL /* Unrolled kernels that are full of checks take minutes to compile. */
#endif
#endif
#if !defined(LW_UNROLL) && defined(__clang__) && defined(__x86_64__)
/* Given a count, clang may unroll a shared body before it is inlined, while the bound is unknown. The loop
 * that takes the remainder then stays a loop, and its sums stay in memory. Without a count it waits for the
 * bound, and leaves alone a loop whose bound never becomes a constant. */
#define LW_UNROLL _Pragma("clang loop unroll(full)")
#pragma clang diagnostic ignored "-Wpass-failed"
#endif
#ifndef LW_UNROLL
#define LW_UNROLL _Pragma("GCC unroll 16")
#endif
#define LW_COUNT_OF(array) (sizeof(array) / sizeof *(array))

static inline size_t lw_min_size(size_t a, size_t b) {
    return a < b ? a : b;
}

static inline int32_t lw_load_i32(const void *source) {
    int32_t value;
    memcpy(&value, source, sizeof value);
    return value;
}

static inline float lw_load_f32(const void *source) {
    float value;
    memcpy(&value, source, sizeof value);
    return value;
}

#endif
