/* 2 to 4 planes to packed pixels and back. A step takes 32 bytes of each plane. Each half of the registers
 * works alone: the lower halves hold the first half of the packed bytes. */
#include "kernels/avx2/convert_tile.h"

/* With three channels, packed element 3 * i + c lies in place (3 * i + c) % n of its register, for n elements
 * in a half. No two of a plane share a place, so one shuffle and blends by place % 3 do it all. */
typedef struct threes {
    __m256i to_places[3], from_places[3], places[3];
} threes;

LW_INLINE char from_place(size_t at, size_t channel, size_t bytes) {
    return (char)((3 * (at / bytes) + channel) * bytes % 16 + at % bytes);
}

/* Its inverse, as 3 * 11 % 16 is 1. */
LW_INLINE char to_place(size_t at, size_t channel, size_t bytes) {
    return (char)(11 * (at / bytes + 16 - channel) * bytes % 16 + at % bytes);
}

LW_INLINE char is_place(size_t at, size_t remainder, size_t bytes) {
    return (char)(at / bytes % 3 == remainder ? -1 : 0);
}

#define FOUR(f, at) f(at, c, bytes), f((at) + 1, c, bytes), f((at) + 2, c, bytes), f((at) + 3, c, bytes)
#define TABLE(f) _mm256_broadcastsi128_si256(_mm_setr_epi8(FOUR(f, 0), FOUR(f, 4), FOUR(f, 8), FOUR(f, 12)))

LW_INLINE void find_threes(threes *tables, size_t bytes) {
    LW_UNROLL
    for (size_t c = 0; c < 3; c++) {
        tables->to_places[c] = TABLE(to_place);
        tables->from_places[c] = TABLE(from_place);
        tables->places[c] = TABLE(is_place);
    }
}

/* Packed register r has channel c at the places p with (r * n + p) % 3 == c. */
LW_INLINE void rearrange_three(__m256i *v, const threes *tables, size_t bytes, bool packing) {
    const size_t n = 16 / bytes;
    __m256i given[3];
    LW_UNROLL
    for (size_t i = 0; i < 3; i++)
        given[i] = packing ? _mm256_shuffle_epi8(v[i], tables->to_places[i]) : v[i];
    LW_UNROLL
    for (size_t i = 0; i < 3; i++) {
        v[i] = given[0];
        LW_UNROLL
        for (size_t j = 1; j < 3; j++)
            v[i] = _mm256_blendv_epi8(v[i], given[j],
                                      tables->places[(packing ? j + 2 * i * n : i + 2 * j * n) % 3]);
        v[i] = packing ? v[i] : _mm256_shuffle_epi8(v[i], tables->from_places[i]);
    }
}

LW_INLINE void rearrange(__m256i *v, const threes *tables, size_t channels, size_t bytes, bool packing) {
    if (channels == 3)
        rearrange_three(v, tables, bytes, packing);
    else
        transpose_halves(v, (ptrdiff_t)channels, (ptrdiff_t)(packing ? channels : 16 / bytes),
                         (ptrdiff_t)bytes);
}

/* Halves 2 * i and 2 * i + 1 of the packed bytes. */
LW_INLINE __m256i packed_pair(const __m256i *v, size_t channels, size_t i) {
    const __m256i a = v[2 * i % channels], b = v[(2 * i + 1) % channels];
    if (2 * i + 1 < channels)
        return _mm256_inserti128_si256(a, _mm256_castsi256_si128(b), 1);
    return 2 * i < channels ? _mm256_blend_epi32(a, b, 0xf0) : _mm256_permute2x128_si256(a, b, 0x31);
}

/* The last step overlaps the one before. */
LW_INLINE void each_step(lw_rows r, size_t channels, size_t bytes, bool packing) {
    threes tables;
    if (channels == 3)
        find_threes(&tables, bytes);
    const size_t length = (packing ? r.count : r.rows) * bytes;
    for (size_t next = 0; next < length; next += 32) {
        const size_t at = lw_min_size(next, length - 32);
        __m256i v[4];
        LW_UNROLL
        for (size_t c = 0; c < channels; c++)
            v[c] = packing ? lw_load32(r.source + (ptrdiff_t)c * r.source_stride + at)
                           : _mm256_set_m128i(lw_load16(r.source + (at + 16) * channels + 16 * c),
                                              lw_load16(r.source + at * channels + 16 * c));
        rearrange(v, &tables, channels, bytes, packing);
        LW_UNROLL
        for (size_t c = 0; c < channels; c++)
            if (packing)
                lw_store32(r.target + at * channels + 32 * c, packed_pair(v, channels, c));
            else
                lw_store32(r.target + (ptrdiff_t)c * r.target_stride + at, v[c]);
    }
}

LW_INLINE void by_channels(const lw_rows *rows, size_t bytes, bool packing) {
    const size_t channels = packing ? rows->rows : rows->count;
    if (channels == 2)
        each_step(*rows, 2, bytes, packing);
    else if (channels == 3)
        each_step(*rows, 3, bytes, packing);
    else
        each_step(*rows, 4, bytes, packing);
}

#define KERNEL(bytes)                                                                                        \
    static void interleave_##bytes(const lw_rows *rows, const void *unused) {                                \
        (void)unused;                                                                                        \
        if (rows->rows <= LW_MAX_INTERLEAVE)                                                                 \
            by_channels(rows, bytes, true);                                                                  \
        else                                                                                                 \
            by_channels(rows, bytes, false);                                                                 \
    }

KERNEL(1)
KERNEL(2)
KERNEL(4)

const lw_convert_kernels lw_interleaves_avx2 = {
    LW_TIER_AVX2,
    {[LW_SLOT_INTERLEAVE] = interleave_1, interleave_2, interleave_4},
};
