/* Eight columns times rows that are read where they lie, for layers too narrow to pay for packing the rows.
 *
 * vpmaddubsw saturates on whole weights, so each is split as 16 * high + low, with both parts from -8 to 8. A
 * pair of products is then at most 2 * 255 * 8 in magnitude, and eight pairs add up in int16. A weight less
 * its zero point has a high part up to 16, and then four pairs do. */
#ifndef LW_KERNELS_AVX2_NIBBLES_H
#define LW_KERNELS_AVX2_NIBBLES_H

#include "kernels/avx2/sink.h"

enum { LW_SPLIT_ROWS = 6, LW_SAFE_STEPS = 8 };

/* A step is four k: the low parts of eight columns, and then the high parts. */
typedef struct lw_split_weights {
    const __m256i (*steps)[2];
    const uint32_t *places; /* For each step, where its four inputs lie in a row. */
    size_t count, safe_steps;
} lw_split_weights;

/* `zeros` has each column's zero point in both of its int16. */
LW_INLINE void lw_split_quads(__m256i quads, __m256i zeros, __m256i step[2]) {
    const __m256i values[] = {_mm256_sub_epi16(_mm256_srai_epi16(_mm256_slli_epi16(quads, 8), 8), zeros),
                              _mm256_sub_epi16(_mm256_srai_epi16(quads, 8), zeros)};
    __m256i parts[2][2];
    LW_UNROLL
    for (int odd = 0; odd < 2; odd++) {
        parts[0][odd] = _mm256_srai_epi16(_mm256_slli_epi16(values[odd], 12), 12);
        parts[1][odd] = _mm256_srai_epi16(_mm256_sub_epi16(values[odd], parts[0][odd]), 4);
    }
    LW_UNROLL
    for (int high = 0; high < 2; high++)
        step[high] = (parts[high][0] & _mm256_set1_epi16(0xff)) | _mm256_slli_epi16(parts[high][1], 8);
}

/* Adds the rows' products to sums[row][half]. With one part, a step's first vector has the low parts of four
 * columns and then their high parts, and so have the sums. */
LW_INLINE void lw_add_split_products(lw_sums32 sums[][2], size_t half, const uint8_t *const start[],
                                     const lw_split_weights *weights, int parts) {
    const __m256i(*step)[2] = weights->steps;
    const uint32_t *place = weights->places, *const last = place + weights->count;
    while (place != last) {
        lw_sums16 partial[LW_SPLIT_ROWS][2] = {0};
        const uint32_t *end = place + lw_min_size(weights->safe_steps, (size_t)(last - place));
        do {
            const size_t k = *place;
            __m256i split[] = {(*step)[0], (*step)[parts - 1]};
            LW_PIN(split[0]);
            LW_PIN(split[1]);
            LW_UNROLL
            for (int row = 0; row < LW_SPLIT_ROWS; row++) {
                __m256i quad = lw_broadcast4(start[row] + k);
                LW_PIN(quad);
                LW_UNROLL
                for (int part = 0; part < parts; part++) {
                    partial[row][part] += (lw_sums16)_mm256_maddubs_epi16(quad, split[part]);
                    LW_PIN(partial[row][part]);
                }
            }
            step++;
        } while (++place != end);
        const __m256i ones = _mm256_set1_epi16(1), sixteens = _mm256_set1_epi16(16);
        LW_UNROLL
        for (int row = 0; row < LW_SPLIT_ROWS; row++) {
            lw_sums32 sum = (lw_sums32)_mm256_madd_epi16(
                (__m256i)partial[row][0], parts == 1 ? _mm256_blend_epi32(ones, sixteens, 0xf0) : ones);
            if (parts == 2)
                sum += (lw_sums32)_mm256_madd_epi16((__m256i)partial[row][1], sixteens);
            sums[row][half] += sum;
        }
        __asm__("" : "+m"(*(lw_sums32(*)[LW_SPLIT_ROWS][2])sums)); /* No register is free for them. */
    }
}

/* Stores the first `count` rows. */
LW_INLINE void lw_store_split_rows(const lw_outlet *outlet, uint8_t *out, lw_sums32 sums[][2], size_t count,
                                   int vectors) {
    if (count == LW_SPLIT_ROWS) {
        lw_store_rows(outlet, out, sums, LW_SPLIT_ROWS, vectors);
        return;
    }
    for (size_t row = 0; row < count; row++)
        lw_store_rows(outlet, out + (ptrdiff_t)row * outlet->stride, sums + row, 1, vectors);
}

#endif
