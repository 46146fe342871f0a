/* What the window kernels share. They walk down a strip: one vector of up to 64 channels in each line.
 *
 * A block of up to 16 or 32 channels fills the vector with four or two neighbouring pixels, each in a slot.
 *
 * Sums are four vectors. No channel ever leaves its 128-bit lane, which keeps the shuffles cheap: for
 * depthwise, element i of vector j has channel 4 j + i of the lane, as unpacking bytes gives them and packing
 * wants them. For groups it has channel 4 i + j, so that all four vectors multiply the same inputs.
 *
 * A prepared block is the offsets and the output stage in that order of channels, and then four vectors of
 * weights for each step. If the weights have zero points, as many steps follow that hold those in every
 * weight's place.
 */
#ifndef LW_KERNELS_AVX512_STRIP_H
#define LW_KERNELS_AVX512_STRIP_H

#include "kernels/depthwise_sliding.h"

#include "kernels/avx512/fixed.h"
#include "kernels/avx512/sink.h"

enum { LW_STRIP_CHANNELS = 64, LW_STRIP_MOST_WIDTH = 32, LW_STRIP_MOST_SLOTS = 4 };

typedef struct lw_strip_block {
    __m512i offsets[4];
    union {
        __m512 scales[4];
        lw_fixed512 fixed[4];
    };
    bool rounds_up;
    __m512i steps[][4];
} lw_strip_block;

typedef struct lw_strip {
    const lw_strip_block *block;
    size_t slots, slot_bytes, pixels; /* The last are the slots that have a pixel. */
    __mmask64 channels;               /* Of the first slot. */
    /* A vector is put together from pieces that lie `step` apart, less their place in the vector. Slots that
     * follow each other in memory are one piece. */
    struct {
        uintptr_t start; /* In the job's first row, which like the first tap may lie outside the image. */
        size_t pieces, step;
        size_t ahead; /* To the end of what the strip after the next is first to touch. */
    } in, out;
    bool whole; /* Every tap is one piece of 64 bytes inside the image. */
    __mmask64 stores[LW_STRIP_MOST_SLOTS], loads[LW_STRIP_MOST_WIDTH][LW_STRIP_MOST_SLOTS];
} lw_strip;

/* A step is one multiply of each vector of sums. For groups it takes four channels of a tap. For depthwise it
 * takes four taps of a kernel row; but if the rows have one tap left over, the last steps take four of that
 * column. */
static inline size_t lw_strip_row_steps(const lw_sliding_shape *shape) {
    return shape->group == 1 ? (shape->width + 2) / 4 : shape->width * shape->group / 4;
}

static inline bool lw_strip_has_column(const lw_sliding_shape *shape) {
    return shape->group == 1 && shape->width % 4 == 1;
}

static inline size_t lw_strip_steps(const lw_sliding_shape *shape) {
    return shape->height * lw_strip_row_steps(shape) +
           (lw_strip_has_column(shape) ? (shape->height + 3) / 4 : 0);
}

static inline size_t lw_strip_block_bytes(const lw_sliding_shape *shape) {
    return sizeof(lw_strip_block) + 2 * lw_strip_steps(shape) * 4 * sizeof(__m512i);
}

static inline size_t lw_strip_slots(size_t channels) {
    return channels > 32 ? 1 : channels > 16 ? 2 : 4;
}

void lw_prepare_strips_avx512(const lw_sliding_shape *shape, const lw_sliding_weights *weights,
                              uint8_t *prepared);

LW_INLINE void *lw_address(uintptr_t address) {
    return (void *)address; // NOLINT(performance-no-int-to-ptr): only the masked-off bytes lie outside
}

LW_INLINE void lw_open_block(lw_strip *strip, const lw_sliding_job *job, size_t channel) {
    const size_t count = lw_min_size(job->channels - channel, LW_STRIP_CHANNELS);
    strip->block = (const lw_strip_block *)(job->weights +
                                            channel / LW_STRIP_CHANNELS * lw_strip_block_bytes(&job->shape));
    strip->slots = lw_strip_slots(count);
    strip->slot_bytes = LW_STRIP_CHANNELS / strip->slots;
    strip->channels = _bzhi_u64(~0ULL, (unsigned)count);
    strip->in.step = job->shape.x_stride * (size_t)job->pixel_stride - strip->slot_bytes;
    strip->out.step = (size_t)job->sink.stride - strip->slot_bytes;
    strip->in.pieces = strip->in.step ? strip->slots : 1;
    strip->out.pieces = strip->out.step ? strip->slots : 1;
    strip->in.ahead =
        (2 * strip->slots * job->shape.x_stride + job->shape.width - 1) * (size_t)job->pixel_stride + count -
        1;
    strip->out.ahead = 2 * strip->slots * (size_t)job->sink.stride + count - 1;
    strip->pixels = 0;
}

/* The masks of the slots whose pixel, `first` plus a multiple of `step`, lies below `end`. */
LW_INLINE void lw_mask_slots(const lw_strip *strip, size_t first, size_t step, size_t end, size_t pieces,
                             __mmask64 *masks) {
    __mmask64 all = 0;
    for (size_t slot = 0; slot < strip->slots; slot++) {
        masks[slot] = slot < strip->pixels && first + slot * step < end
                          ? strip->channels << slot * strip->slot_bytes
                          : 0;
        all |= masks[slot];
    }
    if (pieces == 1)
        masks[0] = all;
}

/* `was_inside` carries over from the strip before, since all that lie inside the image have the same masks.
 */
LW_INLINE void lw_open_strip(lw_strip *strip, const lw_sliding_job *job, size_t channel, size_t pixel,
                             size_t width, bool *was_inside) {
    const size_t stride = job->shape.x_stride, first = pixel * stride - job->before;
    const bool inside = pixel * stride >= job->before && pixel + strip->slots <= job->pixels &&
                        first + (strip->slots - 1) * stride + width <= job->source_pixels;
    strip->in.start = (uintptr_t)job->source + first * (size_t)job->pixel_stride + channel -
                      job->above * (size_t)job->row_stride;
    strip->out.start =
        (uintptr_t)job->sink.data + pixel * (size_t)job->sink.stride + (job->sink.scales ? 1 : 4) * channel;
    if (inside && *was_inside)
        return;
    *was_inside = inside;
    strip->pixels = lw_min_size(strip->slots, job->pixels - pixel);
    lw_mask_slots(strip, 0, 0, 1, strip->out.pieces, strip->stores);
    for (size_t x = 0; x < width; x++)
        lw_mask_slots(strip, first + x, stride, job->source_pixels, strip->in.pieces, strip->loads[x]);
    strip->whole = inside && strip->in.pieces == 1 && strip->out.pieces == 1 && strip->loads[0][0] == ~0ULL;
}

/* Tap `x` of a row, which starts at `at`. It is not yet flipped. */
LW_INLINE __m512i lw_load_tap(const lw_strip *strip, uintptr_t at, size_t x, size_t pieces, __m512i fill) {
    __m512i bytes = lw_load_masked(fill, strip->loads[x][0], lw_address(at));
    LW_UNROLL
    for (size_t piece = 1; piece < LW_STRIP_MOST_SLOTS; piece++)
        if (pieces > (piece & 2 ? 2 : 1))
            bytes = lw_load_masked(bytes, strip->loads[x][piece], lw_address(at + piece * strip->in.step));
    return bytes;
}

/* Each element of the result holds one channel of the four vectors, in the order of depthwise sums. */
LW_INLINE void lw_interleave_taps(__m512i a, __m512i b, __m512i c, __m512i d, __m512i quads[4]) {
    const __m512i low[] = {_mm512_unpacklo_epi8(a, b), _mm512_unpacklo_epi8(c, d)},
                  high[] = {_mm512_unpackhi_epi8(a, b), _mm512_unpackhi_epi8(c, d)};
    quads[0] = _mm512_unpacklo_epi16(low[0], low[1]);
    quads[1] = _mm512_unpackhi_epi16(low[0], low[1]);
    quads[2] = _mm512_unpacklo_epi16(high[0], high[1]);
    quads[3] = _mm512_unpackhi_epi16(high[0], high[1]);
}

/* Turns the order of depthwise sums into that of groups, and back. */
LW_INLINE __m512i lw_transpose_bytes(__m512i bytes) {
    return _mm512_shuffle_epi8(bytes, _mm512_set4_epi32(0x0f0b0703, 0x0e0a0602, 0x0d090501, 0x0c080400));
}

/* Picks from 64 elements: element 4 a + b of vector v is number by_a * a + by_b * b + by_v * v. */
LW_INLINE void lw_pick_elements(const __m512i from[4], int by_a, int by_b, int by_v, __m512i to[4]) {
    const __m512i count = _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
    const __m512i first = _mm512_add_epi32(
        _mm512_mullo_epi32(_mm512_srli_epi32(count, 2), _mm512_set1_epi32(by_a)),
        _mm512_mullo_epi32(_mm512_and_si512(count, _mm512_set1_epi32(3)), _mm512_set1_epi32(by_b)));
    LW_UNROLL
    for (int v = 0; v < 4; v++) {
        const __m512i index = _mm512_add_epi32(first, _mm512_set1_epi32(by_v * v));
        to[v] = _mm512_mask_blend_epi32(by_a == 16 ? 0xff00 : 0xcccc,
                                        _mm512_permutex2var_epi32(from[0], index, from[1]),
                                        _mm512_permutex2var_epi32(from[2], index, from[3]));
    }
}

LW_INLINE __m512i lw_finish_sums(const lw_bounds512 *bounds, const lw_strip_block *block,
                                 const __m512i sums[4], bool is_fixed) {
    __m512i scaled[4];
    if (__builtin_expect(is_fixed, 0) && block->rounds_up) {
        LW_UNROLL
        for (int v = 0; v < 4; v++)
            scaled[v] = lw_scale_fixed(sums[v], &block->fixed[v], true);
    } else if (__builtin_expect(is_fixed, 0)) {
        LW_UNROLL
        for (int v = 0; v < 4; v++)
            scaled[v] = lw_scale_fixed(sums[v], &block->fixed[v], false);
    } else {
        LW_UNROLL
        for (int v = 0; v < 4; v++)
            scaled[v] = lw_scale_sums(sums[v], block->scales[v]);
    }
    return lw_pack_bytes(bounds, scaled);
}

LW_INLINE void lw_store_strip(const lw_strip *strip, uintptr_t at, size_t pieces, __m512i bytes) {
    lw_store_part(lw_address(at), strip->stores[0], bytes, 0, 1);
    LW_UNROLL
    for (size_t piece = 1; piece < LW_STRIP_MOST_SLOTS; piece++)
        if (pieces > (piece & 2 ? 2 : 1))
            lw_store_part(lw_address(at + piece * strip->out.step), strip->stores[piece], bytes, 0, 1);
}

LW_INLINE void lw_store_strip_sums(const lw_strip *strip, uintptr_t at, const __m512i sums[4], bool grouped) {
    const size_t stride = strip->out.step + strip->slot_bytes, slots = strip->slots;
    __m512i natural[4];
    lw_pick_elements(sums, grouped ? 1 : 16, grouped ? 16 : 1, 4, natural);
    LW_UNROLL
    for (size_t lane = 0; lane < 4; lane++) {
        const size_t slot = lane * slots / 4;
        if (slots == 1)
            _mm512_storeu_si512(lw_address(at + lane * sizeof(__m512i)), natural[lane]);
        else if (slot < strip->pixels)
            _mm512_storeu_si512(lw_address(at + slot * stride + (slots == 2) * (lane % 2) * sizeof(__m512i)),
                                natural[lane]);
    }
}

#endif
