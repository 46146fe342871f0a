#define NARROWER(kind) lw_##kind##_avx2
#include "kernels/avx512/lanes.h"

#include "kernels/shared/integer_lanes.h"

LW_INLINE ints load_ints(uint32_t dtype, const uint8_t *source) {
    if (dtype == LW_INT16)
        return (ints)_mm512_cvtepi16_epi32(_mm256_loadu_si256((const __m256i_u *)source));
    if (dtype == LW_INT32)
        return (ints)_mm512_loadu_si512(source);
    const __m128i sixteen_bytes = _mm_loadu_si128((const __m128i_u *)source);
    return (ints)(dtype == LW_INT8 ? _mm512_cvtepi8_epi32(sixteen_bytes)
                                   : _mm512_cvtepu8_epi32(sixteen_bytes));
}

LW_INLINE void store_ints(uint32_t dtype, uint8_t *target, ints values) {
    if (dtype == LW_INT16)
        _mm256_storeu_si256((__m256i_u *)target, _mm512_cvtepi32_epi16((__m512i)values));
    else if (dtype == LW_INT32)
        _mm512_storeu_si512(target, (__m512i)values);
    else
        _mm_storeu_si128((__m128i_u *)target, _mm512_cvtepi32_epi8((__m512i)values));
}

LW_INLINE ints max_ints(ints a, ints b) {
    return (ints)_mm512_max_epi32((__m512i)a, (__m512i)b);
}

LW_INLINE ints min_ints(ints a, ints b) {
    return (ints)_mm512_min_epi32((__m512i)a, (__m512i)b);
}

LW_INLINE ints abs_ints(ints values) {
    return (ints)_mm512_abs_epi32((__m512i)values);
}

LW_INLINE ints signed_like(ints sizes, ints values) {
    return (ints)_mm512_mask_sub_epi32((__m512i)sizes, _mm512_movepi32_mask((__m512i)values),
                                       _mm512_setzero_si512(), (__m512i)sizes);
}

LW_INLINE int32_t sum_of_int_lanes(ints values) {
    return _mm512_reduce_add_epi32((__m512i)values);
}

LW_INLINE int32_t greatest_int_lane(ints values) {
    return _mm512_reduce_max_epi32((__m512i)values);
}

/* Permutes of 16-bit words find both entries at once: each lane's halves hold an index and its successor, and
 * each permute covers 64 entries. The last entries of a table, from 256 or 512 on, are all the same. */
LW_INLINE void look_up_pairs(const uint16_t *table, ints indices, ints *firsts, ints *seconds) {
    const size_t count = table == lw_sigmoid_table ? 256 : 512;
    const __m512i places = (__m512i)((indices | indices << 16) + 0x10000);
    __m512i pairs = _mm512_set1_epi16((int16_t)table[count]);
    LW_UNROLL
    for (size_t end = count; end; end -= 64)
        pairs = _mm512_mask_mov_epi16(pairs, _mm512_cmplt_epi16_mask(places, _mm512_set1_epi16((int16_t)end)),
                                      _mm512_permutex2var_epi16(_mm512_loadu_si512(table + end - 64), places,
                                                                _mm512_loadu_si512(table + end - 32)));
    *firsts = (ints)pairs & 0xffff;
    *seconds = (ints)((words)pairs >> 16);
}

#include "kernels/shared/fold_template.h"
#include "kernels/shared/integer_template.h"

const lw_integer_kernel lw_integers_avx512 = {LW_TIER_AVX512, map_integers};
const lw_fold_kernel lw_fold_avx512 = {LW_TIER_AVX512, fold_integers};
