/* Loads and stores of whole and partial vectors, which touch no byte past the end. */
#ifndef LW_KERNELS_AVX2_BYTES_H
#define LW_KERNELS_AVX2_BYTES_H

#include "kernels/common.h"

#include <immintrin.h>

/* Sums that live across a loop have these types. As __m256i, GCC copies each of them on every turn. */
typedef uint32_t lw_sums32 __attribute__((vector_size(32)));
typedef uint16_t lw_sums16 __attribute__((vector_size(32)));

/* Makes the compiler compute a vector here, in a register, and in order with the other pinned ones. */
#define LW_PIN(vector) __asm__ volatile("" : "+x"(vector))

LW_INLINE __m128i lw_load16(const void *source) {
    return _mm_loadu_si128((const __m128i *)source);
}

LW_INLINE __m256i lw_load32(const void *source) {
    return _mm256_loadu_si256((const __m256i *)source);
}

LW_INLINE void lw_store16(void *target, __m128i bytes) {
    _mm_storeu_si128((__m128i *)target, bytes);
}

LW_INLINE void lw_store32(void *target, __m256i bytes) {
    _mm256_storeu_si256((__m256i *)target, bytes);
}

LW_INLINE __m256i lw_broadcast4(const void *source) {
    return _mm256_set1_epi32(lw_load_i32(source));
}

LW_INLINE __m256i lw_join(__m128i low, __m128i high) {
    return _mm256_inserti128_si256(_mm256_castsi128_si256(low), high, 1);
}

/* Moves byte i + shift to byte i, for a shift from -16 to 16, and fills with zeros. */
LW_INLINE __m128i lw_shift_bytes(__m128i bytes, ptrdiff_t shift) {
    static const int8_t indices[48] = {-1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1,
                                       0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15,
                                       -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1, -1};
    return _mm_shuffle_epi8(bytes, lw_load16(indices + 16 + shift));
}

/* Bytes [from, end) of a row, at most 16, each ^ flip; the rest is zero. Bytes before `from` may be read. */
LW_INLINE __m128i lw_load_tail(const uint8_t *row, size_t from, size_t end, __m128i flip) {
    const ptrdiff_t count = (ptrdiff_t)(end - from);
    __m128i last; /* Its top bytes are the row's last ones. */
    if (end >= 16) {
        last = lw_load16(row + end - 16);
    } else if (end >= 8) {
        const __m128i head = lw_shift_bytes(_mm_loadu_si64(row), (ptrdiff_t)end - 16);
        last = _mm_unpacklo_epi64(head, _mm_loadu_si64(row + end - 8));
    } else {
        uint64_t top = 0;
        for (size_t i = 0; i < end; i++)
            top = top >> 8 | (uint64_t)row[i] << 56;
        last = _mm_set1_epi64x((int64_t)top);
    }
    return lw_shift_bytes(_mm_xor_si128(last, flip), 16 - count);
}

/* The first `count` bytes, which is below 16. */
LW_OUTLINE void lw_store_some(uint8_t *target, __m128i bytes, size_t count) {
    uint64_t rest = (uint64_t)_mm_cvtsi128_si64(bytes);
    if (count & 8) {
        memcpy(target, &rest, 8);
        rest = (uint64_t)_mm_extract_epi64(bytes, 1);
        target += 8;
    }
    if (count & 4) {
        memcpy(target, &rest, 4);
        rest >>= 32;
        target += 4;
    }
    if (count & 2) {
        memcpy(target, &rest, 2);
        rest >>= 16;
        target += 2;
    }
    if (count & 1)
        *target = (uint8_t)rest;
}

/* The first `count` bytes, or all 16 if it is more. */
LW_INLINE void lw_store_up_to16(uint8_t *target, __m128i bytes, size_t count) {
    if (__builtin_expect(count >= 16, 1))
        lw_store16(target, bytes);
    else
        lw_store_some(target, bytes, count);
}

#endif
