/* Packs weights into panels of 16 columns with a k_group of 4: the format of every x86 vector tier. */
#include "kernels/avx2/bytes.h"
#include "kernels/gemm.h"

/* With N innermost, this many rows go to every panel before the next ones do. Sums of that many pairs fit
 * int16. */
enum { BAND = 32 };

LW_INLINE __m256i add_pairs(__m256i pairs, __m256i quad) {
    return _mm256_add_epi16(pairs, _mm256_maddubs_epi16(_mm256_set1_epi8(1), quad));
}

LW_INLINE void add_to_sums(uint8_t *sums, __m256i pairs) {
    lw_store32(sums, _mm256_add_epi32(lw_load32(sums), _mm256_madd_epi16(pairs, _mm256_set1_epi16(1))));
}

/* Interleaves four rows of 32 columns into a quad of two panels: halves[2 * panel + half]. */
LW_INLINE void interleave(const __m256i rows[4], __m256i halves[4]) {
    const __m256i low01 = _mm256_unpacklo_epi8(rows[0], rows[1]),
                  high01 = _mm256_unpackhi_epi8(rows[0], rows[1]);
    const __m256i low23 = _mm256_unpacklo_epi8(rows[2], rows[3]),
                  high23 = _mm256_unpackhi_epi8(rows[2], rows[3]);
    const __m256i a = _mm256_unpacklo_epi16(low01, low23), b = _mm256_unpackhi_epi16(low01, low23);
    const __m256i c = _mm256_unpacklo_epi16(high01, high23), d = _mm256_unpackhi_epi16(high01, high23);
    halves[0] = _mm256_permute2x128_si256(a, b, 0x20);
    halves[1] = _mm256_permute2x128_si256(c, d, 0x20);
    halves[2] = _mm256_permute2x128_si256(a, b, 0x31);
    halves[3] = _mm256_permute2x128_si256(c, d, 0x31);
}

/* Rows [k, end) of two whole panels; or, if not `whole`, of one panel that may be cut short either way. */
LW_INLINE void pack_band(const lw_panels_job *job, size_t k, size_t end, size_t column, bool whole) {
    const __m256i flip = _mm256_set1_epi8((char)job->flip);
    const size_t last_column = lw_min_size(column + 16, job->columns), panel_bytes = job->panel_bytes;
    const ptrdiff_t stride = job->k_stride;
    const uint8_t *weights = job->weights;
    uint8_t *panel = job->panels + column / 16 * panel_bytes;
    const size_t count = whole ? 4 : 2;
    __m256i pairs[4] = {0};
    for (; k < end; k += 4) {
        __m256i rows[4] = {0}, halves[4];
        LW_UNROLL
        for (size_t i = 0; i < 4; i++) {
            if (whole)
                rows[i] = _mm256_xor_si256(lw_load32(weights + (ptrdiff_t)(k + i) * stride + column), flip);
            else if (k + i < end)
                rows[i] = _mm256_zextsi128_si256(lw_load_tail(weights + (ptrdiff_t)(k + i) * stride, column,
                                                              last_column, _mm256_castsi256_si128(flip)));
        }
        interleave(rows, halves);
        LW_UNROLL
        for (size_t i = 0; i < count; i++) {
            lw_store32(panel + i / 2 * panel_bytes + 16 * k + i % 2 * 32, halves[i]);
            pairs[i] = add_pairs(pairs[i], halves[i]);
        }
    }
    LW_UNROLL
    for (size_t i = 0; i < count; i++)
        add_to_sums(job->sums + 4 * column + 32 * i, pairs[i]);
}

static void pack_n_innermost(const lw_panels_job *job) {
    for (size_t k = 0; k < job->k; k += BAND) {
        const size_t end = lw_min_size(k + BAND, job->k);
        size_t column = 0;
        for (; end % 4 == 0 && column + 32 <= job->columns; column += 32)
            pack_band(job, k, end, column, true);
        for (; column < job->columns; column += 16)
            pack_band(job, k, end, column, false);
    }
}

/* Sixteen k of the eight columns from `column` on. Only a block that is not `whole` may be cut short. */
LW_INLINE __m256i pack_block(const lw_panels_job *job, size_t k, size_t column, uint8_t *place, bool whole) {
    const __m128i flip = _mm_set1_epi8((char)job->flip);
    const size_t end = whole ? k + 16 : lw_min_size(k + 16, job->k);
    __m128i runs[8] = {0};
    LW_UNROLL
    for (size_t i = 0; i < 8; i++) {
        if (whole)
            runs[i] = lw_load16(job->weights + (ptrdiff_t)(column + i) * job->column_stride + k);
        else if (column + i < job->columns)
            runs[i] = lw_load_tail(job->weights + (ptrdiff_t)(column + i) * job->column_stride, k, end, flip);
    }
    __m256i both[4], pairs = _mm256_setzero_si256();
    LW_UNROLL
    for (size_t i = 0; i < 4; i++)
        both[i] = whole ? _mm256_xor_si256(lw_join(runs[i], runs[i + 4]), lw_join(flip, flip))
                        : lw_join(runs[i], runs[i + 4]);
    const __m256i low01 = _mm256_unpacklo_epi32(both[0], both[1]),
                  high01 = _mm256_unpackhi_epi32(both[0], both[1]);
    const __m256i low23 = _mm256_unpacklo_epi32(both[2], both[3]),
                  high23 = _mm256_unpackhi_epi32(both[2], both[3]);
    const __m256i quads[] = {_mm256_unpacklo_epi64(low01, low23), _mm256_unpackhi_epi64(low01, low23),
                             _mm256_unpacklo_epi64(high01, high23), _mm256_unpackhi_epi64(high01, high23)};
    LW_UNROLL
    for (size_t i = 0; i < 4; i++) {
        if (k + 4 * i < end)
            lw_store32(place + 16 * k + 64 * i, quads[i]);
        pairs = add_pairs(pairs, quads[i]);
    }
    return pairs;
}

static void pack_k_innermost(const lw_panels_job *shared) {
    const lw_panels_job job = *shared;
    for (size_t column = 0; column < (job.columns + 15) / 16 * 16; column += 8) {
        uint8_t *place = job.panels + column / 16 * job.panel_bytes + column % 16 * 4;
        size_t k = 0;
        for (; column + 8 <= job.columns && k + 16 <= job.k; k += 16)
            add_to_sums(job.sums + 4 * column, pack_block(&job, k, column, place, true));
        for (; k < job.k; k += 16)
            add_to_sums(job.sums + 4 * column, pack_block(&job, k, column, place, false));
    }
}

static void pack(const lw_panels_job *job) {
    (job->k_stride == 1 ? pack_k_innermost : pack_n_innermost)(job);
}

const lw_panels_kernel lw_panels_16x4_avx2 = {LW_TIER_AVX2, 16, 4, pack};
