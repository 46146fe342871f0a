/* Depthwise 3 x 3 in five vpmaddwd per eight outputs, on pairs of int16 taps.
 *
 * Two of a window's rows are paired vertically, which takes three multiplies; at stride 1 both lines of a
 * tile share those pairs. The remaining row is paired horizontally, from even columns on, and takes two. */
#include "kernels/depthwise_sliding.h"

#include "kernels/avx2/pairs.h"
#include "kernels/avx2/sink.h"

/* The weight vectors of one line, for eight channels. An output starts on an even column, or on an odd one.
 */
enum {
    VERTICAL = 0,
    EVEN = 3,
    ODD = 5,
    LINE_VECTORS = 7,
    HALF_BYTES = 2 * LINE_VECTORS * 32,
    BLOCK_BYTES = 2 * HALF_BYTES
};

#define SPECIALISE_FLIPS true
#include "kernels/shared/depthwise_3x3_template.h"

LW_INLINE void prepare_line(const __m256i *top, const __m256i *bottom, const __m256i *lone,
                            uint8_t *weights) {
    const __m256i none = _mm256_setzero_si256();
    const __m256i pairs[LINE_VECTORS][2] = {{top[0], bottom[0]}, {top[1], bottom[1]}, {top[2], bottom[2]},
                                            {lone[0], lone[1]},  {lone[2], none},     {none, lone[0]},
                                            {lone[1], lone[2]}};
    LW_UNROLL
    for (size_t i = 0; i < LINE_VECTORS; i++)
        lw_store32(weights + 32 * i,
                   _mm256_blend_epi16(pairs[i][0], _mm256_slli_epi32(pairs[i][1], 16), 0xaa));
}

LW_INLINE void prepare_block(const uint8_t *panel, const int32_t *zeros, size_t stride, uint8_t *weights) {
    for (size_t half = 0; half < 2; half++, weights += HALF_BYTES) {
        const __m256i zero = zeros ? lw_load32(zeros + 8 * half) : _mm256_setzero_si256();
        __m256i taps[9];
        LW_UNROLL
        for (size_t tap = 0; tap < 9; tap++)
            taps[tap] =
                _mm256_sub_epi32(_mm256_cvtepi8_epi32(_mm_loadu_si64(panel + 16 * tap + 8 * half)), zero);
        prepare_line(taps + 3, taps + 6, taps, weights);
        if (stride == 1)
            prepare_line(taps, taps + 3, taps + 6, weights + HALF_BYTES / 2);
    }
}

LW_INLINE __m256i load_pair(const uint8_t *first, const uint8_t *second, size_t channel, bool flips) {
    return lw_pair_bytes(first + channel, second + channel) ^ _mm256_set1_epi16((int16_t)(flips << 7));
}

LW_INLINE void add_product(lw_sums32 *sum, __m256i pair, const uint8_t *weights, int line, int vector) {
    *sum += (lw_sums32)_mm256_madd_epi16(pair,
                                         lw_load32(weights + (ptrdiff_t)32 * (line * LINE_VECTORS + vector)));
    LW_PIN(*sum);
}

LW_INLINE void sum_tile(lw_sums32 sums[2][TILE_PIXELS], const tile_places *inputs, size_t channel,
                        const uint8_t *weights, int stride, int pixels, bool flips) {
    const int columns = (pixels - 1) * stride + 3, lines = 3 - stride;
    LW_UNROLL
    for (int x = 0; x < columns; x++) {
        const __m256i pair = load_pair(inputs->at[x][1], inputs->at[x][2], channel, flips);
        LW_UNROLL
        for (int i = 0; i < lines * pixels; i++) {
            const int tap = x - i % pixels * stride;
            if (tap >= 0 && tap < 3)
                add_product(&sums[i / pixels][i % pixels], pair, weights, i / pixels, VERTICAL + tap);
        }
    }
    LW_UNROLL
    for (ptrdiff_t line = 0; line < lines; line++) {
        LW_UNROLL
        for (int x = 0; x < columns; x += 2) {
            const int next = x + 1 < columns ? x + 1 : x;
            const __m256i pair =
                load_pair(inputs->at[x][3 * line], inputs->at[next][3 * line], channel, flips);
            LW_UNROLL
            for (int i = 0; i < pixels; i++) {
                const int place = x / 2 - i * stride / 2;
                if (place == 0 || place == 1)
                    add_product(&sums[line][i], pair, weights, (int)line,
                                (i * stride % 2 ? ODD : EVEN) + place);
            }
        }
    }
}

/* Two pixels of eight channels go through the sink as one row of 16. */
LW_INLINE void store_line(const lw_outlet *outlet, const lw_sums32 *sums, size_t channel, uint8_t *out,
                          int pixels) {
    const ptrdiff_t stride = outlet->stride;
    if (!outlet->scales) {
        LW_UNROLL
        for (int i = 0; i < pixels; i++)
            lw_store32(out + i * stride + 4 * channel, (__m256i)sums[i]);
        return;
    }
    lw_sums32 rows[2][2];
    LW_UNROLL
    for (int i = 0; i < TILE_PIXELS; i++)
        rows[i / 2][i % 2] = sums[i < pixels ? i : 0];
    const __m256 scale = _mm256_loadu_ps(outlet->scales + channel), scales[] = {scale, scale};
    __m128i bytes[2];
    lw_narrow_rows(outlet, scales, rows, (pixels + 1) / 2, 2, bytes);
    LW_UNROLL
    for (int i = 0; i < pixels; i++)
        if (i % 2)
            _mm_storeh_pi((__m64 *)(out + i * stride + channel), _mm_castsi128_ps(bytes[i / 2]));
        else
            _mm_storeu_si64(out + i * stride + channel, bytes[i / 2]);
}

LW_INLINE void multiply_tile(const lw_sliding_job *job, const tile_places *inputs, int stride, int pixels,
                             bool flips) {
    uint8_t *out = inputs->out;
    const lw_outlet outlet = lw_open_outlet(&job->sink, LW_SLIDING_BLOCK);
    const size_t last_block = (job->channels - 1) / LW_SLIDING_BLOCK * LW_SLIDING_BLOCK;
    const size_t overlap = last_block + LW_SLIDING_BLOCK - job->channels;
    const uint8_t *weights = job->weights;
    for (size_t channel = 0; channel < job->channels; weights += HALF_BYTES) {
        lw_sums32 sums[2][TILE_PIXELS];
        LW_UNROLL
        for (int i = 0; i < 2 * TILE_PIXELS; i++)
            sums[i / TILE_PIXELS][i % TILE_PIXELS] = (lw_sums32)lw_load32(outlet.offsets + channel);
        sum_tile(sums, inputs, channel, weights, stride, pixels, flips);
        store_line(&outlet, sums[0], channel, out, pixels);
        if (stride == 1 && inputs->second_line)
            store_line(&outlet, sums[1], channel, out + job->line_stride, pixels);
        channel += 8;
        if (__builtin_expect(overlap && weights + HALF_BYTES == job->weights + last_block / 8 * HALF_BYTES,
                             0)) {
            /* The last block's first half is skipped if the block before has done all of it. */
            weights += overlap >= 8 ? HALF_BYTES : 0;
            channel -= overlap % 8;
        }
    }
}

const lw_sliding_kernel lw_depthwise_3x3_avx2 = {
    .features = LW_FEATURES(AVX2),
    .name = "depthwise_3x3_avx2",
    .macs_per_ns = 35,
    .block_channels = LW_SLIDING_BLOCK,
    .needs = needs,
    .prepare = prepare,
    .multiply = multiply,
};
