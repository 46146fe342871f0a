#include "tests/support/emulation/stand_in.h"

/* Instructions that treat both halves as AVX2 does. */
#define BY_HALVES(name, half)                                                                                \
    STAND_IN(__m512i, name)(__m512i a, __m512i b) {                                                          \
        return JOIN(half(LOW(a), LOW(b)), half(HIGH(a), HIGH(b)));                                           \
    }

BY_HALVES(pmaddw_d_512, _mm256_madd_epi16)
BY_HALVES(pmaddubs_w_512, _mm256_maddubs_epi16)
BY_HALVES(psad_bw_512, _mm256_sad_epu8)
BY_HALVES(packssdw_512, _mm256_packs_epi32)
BY_HALVES(packusdw_512, _mm256_packus_epi32)
BY_HALVES(packsswb_512, _mm256_packs_epi16)
BY_HALVES(packuswb_512, _mm256_packus_epi16)
BY_HALVES(pshuf_b_512, _mm256_shuffle_epi8)
BY_HALVES(psllv_d_512, _mm256_sllv_epi32)
BY_HALVES(psrlv_d_512, _mm256_srlv_epi32)
BY_HALVES(psrav_d_512, _mm256_srav_epi32)
BY_HALVES(psllv_q_512, _mm256_sllv_epi64)
BY_HALVES(psrlv_q_512, _mm256_srlv_epi64)

STAND_IN(i64x8, psrav_q_512)(i64x8 values, u64x8 counts) {
    for (int i = 0; i < 8; i++)
        values[i] >>= counts[i] < 63 ? (int)counts[i] : 63;
    return values;
}

STAND_IN(__m256i, vpdpwssd_256)(__m256i sums, __m256i a, __m256i b) {
    return _mm256_add_epi32(sums, _mm256_madd_epi16(a, b));
}

/* Even and odd bytes are widened apart, so that nothing saturates. */
STAND_IN(__m256i, vpdpbusd_256)(__m256i sums, __m256i u8, __m256i s8) {
    const __m256i even_u8 = _mm256_and_si256(u8, _mm256_set1_epi16(0xff));
    const __m256i even_s8 = _mm256_srai_epi16(_mm256_slli_epi16(s8, 8), 8);
    sums = lw_stand_in_vpdpwssd_256(sums, even_u8, even_s8);
    return lw_stand_in_vpdpwssd_256(sums, _mm256_srli_epi16(u8, 8), _mm256_srai_epi16(s8, 8));
}

#define DOT_PRODUCT(name)                                                                                    \
    STAND_IN(__m512i, name##_512)(__m512i sums, __m512i a, __m512i b) {                                      \
        return JOIN(lw_stand_in_##name##_256(LOW(sums), LOW(a), LOW(b)),                                     \
                    lw_stand_in_##name##_256(HIGH(sums), HIGH(a), HIGH(b)));                                 \
    }

DOT_PRODUCT(vpdpwssd)
DOT_PRODUCT(vpdpbusd)

/* Permutations across the whole of one vector, and of two. */
#define PERMUTATIONS(one, two, type, lanes)                                                                  \
    STAND_IN(type, one)(type a, type indices) {                                                              \
        for (int i = 0; i < (lanes); i++)                                                                    \
            indices[i] = a[indices[i] & ((lanes) - 1)];                                                      \
        return indices;                                                                                      \
    }                                                                                                        \
    STAND_IN(type, two)(type a, type indices, type b) {                                                      \
        for (int i = 0; i < (lanes); i++)                                                                    \
            indices[i] = (indices[i] & (lanes) ? b : a)[indices[i] & ((lanes) - 1)];                         \
        return indices;                                                                                      \
    }

PERMUTATIONS(permvar_hi_512, vpermi2var_hi_512, i16x32, 32)
PERMUTATIONS(permvar_si_512, vpermi2var_d_512, i32x16, 16)
PERMUTATIONS(permvar_di_512, vpermi2var_q_512, i64x8, 8)

STAND_IN(__m512i, pternlog_d_512)(__m512i a, __m512i b, __m512i c, unsigned table) {
    __m512i result = {0};
    for (int row = 0; row < 8; row++)
        if (table >> row & 1)
            result |= (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
    return result;
}

/* Narrowing, to a register and to memory, where the lanes that are masked off are not touched. */
#define NARROWING(name, from, to, least, most, keeps_low_bits)                                               \
    STAND_IN(to, mask_##name##_512)(from values, to old, unsigned mask) {                                    \
        if (!(keeps_low_bits))                                                                               \
            values = __builtin_elementwise_min(__builtin_elementwise_max(values, (from){0} + (least)),       \
                                               (from){0} + (most));                                          \
        to result = __builtin_convertvector(values, to);                                                     \
        KEEP_UNMASKED(result, old, mask);                                                                    \
        return result;                                                                                       \
    }                                                                                                        \
    STAND_IN(void, mask_##name##_mem_512)(uint8_t *target, from values, unsigned mask) {                     \
        const to result = lw_stand_in_mask_##name##_512(values, (to){0}, mask);                              \
        const size_t bytes = sizeof result[0];                                                               \
        for (size_t i = 0; i < sizeof result / bytes; i++)                                                   \
            if (mask >> i & 1)                                                                               \
                memcpy(target + i * bytes, (const uint8_t *)&result + i * bytes, bytes);                     \
    }

NARROWING(pmov_db, i32x16, i8x16, 0, 0, 1)
NARROWING(pmov_dw, i32x16, i16x16, 0, 0, 1)
NARROWING(pmovs_db, i32x16, i8x16, INT8_MIN, INT8_MAX, 0)
NARROWING(pmovs_dw, i32x16, i16x16, INT16_MIN, INT16_MAX, 0)
NARROWING(pmovus_db, u32x16, u8x16, 0U, 255U, 0)
NARROWING(pmovus_dw, u32x16, u16x16, 0U, 65535U, 0)
