/* Two taps of 16 channels in two vpmaddwd. An odd last tap is paired with weights of zero. */
#include "kernels/one_window.h"

#include "kernels/avx2/bytes.h"

LW_INLINE void add_pair(lw_sums32 sums[2], __m128i top, __m128i bottom, __m128i first, __m128i second) {
    sums[0] += (lw_sums32)_mm256_madd_epi16(_mm256_cvtepu8_epi16(_mm_unpacklo_epi8(top, bottom)),
                                            _mm256_cvtepi8_epi16(_mm_unpacklo_epi8(first, second)));
    sums[1] += (lw_sums32)_mm256_madd_epi16(_mm256_cvtepu8_epi16(_mm_unpackhi_epi8(top, bottom)),
                                            _mm256_cvtepi8_epi16(_mm_unpackhi_epi8(first, second)));
}

LW_OUTLINE __m128i load_last(const uint8_t *pixel, size_t from, size_t end, __m128i flip) {
    return lw_load_tail(pixel, from, end, flip);
}

LW_INLINE __m128i load_tap(const lw_window_job *job, size_t tap, size_t channel, __m128i flip) {
    const uint8_t *pixel = job->input + (ptrdiff_t)tap * job->tap_stride;
    return __builtin_expect(channel + 16 <= job->channels, 1)
               ? _mm_xor_si128(lw_load16(pixel + channel), flip)
               : load_last(pixel, channel, job->channels, flip);
}

static void multiply(const lw_window_job *job) {
    const __m128i flip = _mm_set1_epi8((char)job->flip), none = _mm_setzero_si128();
    for (size_t channel = 0; channel < job->channels; channel += 16) {
        const uint8_t *weights = job->panels + channel * job->taps;
        lw_sums32 sums[] = {(lw_sums32)lw_load32(job->offsets + channel),
                            (lw_sums32)lw_load32(job->offsets + channel + 8)};
        size_t tap = 0;
        for (; tap + 2 <= job->taps; tap += 2, weights += 32)
            add_pair(sums, load_tap(job, tap, channel, flip), load_tap(job, tap + 1, channel, flip),
                     lw_load16(weights), lw_load16(weights + 16));
        if (tap < job->taps)
            add_pair(sums, load_tap(job, tap, channel, flip), none, lw_load16(weights), none);
        lw_store32(job->sums + channel, (__m256i)sums[0]);
        lw_store32(job->sums + channel + 8, (__m256i)sums[1]);
    }
}

const lw_window_kernel lw_one_window_avx2 = {LW_FEATURES(AVX2), multiply};
