/* Winograd kernels on 256-bit vectors, multiplied by the identity in identity.h. The products are
 * [tile][position][16]. */
#include "kernels/avx2/winograd.h"

#define VECTOR_BYTES 32
#include "kernels/shared/winograd_template.h"

_Static_assert((int)WIDE_PANELS == (int)MAX_SIDE, "the filters hold a row of positions");
_Static_assert((int)SLICE_CHANNELS <= (int)MOST_EXACT_CHANNELS, "no sum of a slice may wrap");

LW_INLINE words scale_bytes(const uint8_t *bytes, words factors) {
    return (words)_mm256_maddubs_epi16((__m256i)factors, lw_load32(bytes));
}

LW_INLINE words load_channels(const uint8_t *pixel, uint8_t flip) {
    const __m256i bytes = _mm256_broadcastsi128_si256(lw_load16(pixel)) ^ _mm256_set1_epi8((char)flip);
    return (words)_mm256_srai_epi16(lw_spread_row(bytes, true), 8);
}

static inline size_t values_bytes(const lw_winograd_inputs *inputs) {
    return (inputs->channels + 15) / 16 * sizeof(words);
}

LW_INLINE void transform_inputs(const lw_winograd_patch *shared, const lw_winograd_inputs *inputs,
                                size_t first, size_t count, int m) {
    const lw_winograd_patch patch = *shared;
    const size_t group_bytes = LW_PRODUCT_ROWS * (values_bytes(inputs) + LW_PRODUCT_ROW_EXTRA);
    words down[MAX_SIDE][MAX_SIDE];
    for (size_t channel = 0; channel < inputs->channels; channel += 16)
        for (size_t i = 0, tile = first; i < count; i++, tile++)
            transform_tile(&patch, patch.data + channel + (size_t)m * i * patch.pixel_stride, i == 0, down,
                           inputs->data + tile / LW_PRODUCT_ROWS * group_bytes + tile % LW_PRODUCT_ROWS * 32 +
                               channel / 16 * LW_CHUNK_BYTES,
                           inputs->position_bytes, m);
}

/* The spare rows of a last tile hold anything, and their terms are never used. */
LW_INLINE void seal_inputs(const lw_winograd_inputs *inputs, int m) {
    const size_t row_bytes = values_bytes(inputs);
    for (size_t position = 0; position < (size_t)(m + 2) * (size_t)(m + 2); position++) {
        uint8_t *tile = inputs->data + position * inputs->position_bytes;
        for (size_t done = 0; done < inputs->tiles;
             done += LW_PRODUCT_ROWS, tile += LW_PRODUCT_ROWS * (row_bytes + LW_PRODUCT_ROW_EXTRA)) {
            __m256i terms[LW_PRODUCT_ROWS] = {0};
            for (size_t offset = 0; offset < row_bytes; offset += 32) {
                LW_UNROLL
                for (size_t row = 0; row < LW_PRODUCT_ROWS; row++)
                    terms[row] =
                        lw_add_row_terms(terms[row], lw_load32(tile + LW_PRODUCT_ROWS * offset + 32 * row));
            }
            lw_store16(tile + LW_PRODUCT_ROWS * row_bytes, lw_sum_row_terms(terms));
        }
    }
}

/* Writes a wide panel for each position of a row. */
LW_INLINE void transform_filters_as(const lw_winograd_weights *weights, const filter_row *row, row_kind kind,
                                    size_t quads, uint8_t *filters, int m) {
    const size_t tap_bytes = weights->tap_bytes;
    words factors[2][3], even[MAX_SIDE], odd[MAX_SIDE];
    spread_factors(row, factors);
    for (size_t half = 0; half < 2; half++) {
        const uint8_t *taps = weights->data + 3 * row->first_row * tap_bytes + 32 * half;
        uint8_t *place = filters + LW_TERMS_BYTES + 64 * half;
        sums32 terms[MAX_SIDE] = {0};
        for (const uint8_t *end = taps + 64 * quads; taps != end; taps += 64, place += LW_WIDE_QUAD_BYTES) {
            transform_filter_row(taps, tap_bytes, factors[0], kind, even, m);
            LW_UNROLL
            for (size_t x = 0; x < (size_t)m + 2; x++)
                lw_store32(place + x * WIDE_BYTES, (__m256i)even[x]);
            __asm__("" ::: "memory"); /* Reading them again is cheaper than spilling the terms. */
            transform_filter_row(taps, tap_bytes, factors[1], kind, odd, m);
            LW_UNROLL
            for (size_t x = 0; x < (size_t)m + 2; x++) {
                lw_store32(place + x * WIDE_BYTES + 32, (__m256i)odd[x]);
                terms[x] += (sums32)_mm256_madd_epi16((__m256i)odd[x], lw_load32(place + x * WIDE_BYTES));
            }
        }
        LW_UNROLL
        for (size_t x = 0; x < (size_t)m + 2; x++)
            lw_store32(filters + x * WIDE_BYTES + 32 * half, (__m256i)terms[x]);
    }
}

LW_INLINE void multiply_strip(const lw_winograd_inputs *inputs, const lw_winograd_weights *weights,
                              uint8_t *filters, int32_t *products, const lw_winograd_sums *shared,
                              lw_multiply_wide_fn *multiply_wide, int m) {
    static const int32_t no_offsets[16];
    const size_t side = (size_t)m + 2, positions = side * side;
    const size_t step = lw_lookahead_step(64, inputs->tiles);
    lw_outlet outlet = {.stride = (ptrdiff_t)positions * 64, .offsets = no_offsets, .columns = 16};
    lw_inner_product_job job = {.rows = inputs->tiles, .quads = (inputs->channels + 3) / 4};
    for (size_t y = 0; y < side; y++) {
        const filter_row row = filter_row_of(y, m);
        if (row.kind == ONE_ROW)
            transform_filters_as(weights, &row, ONE_ROW, job.quads, filters, m);
        else if (row.kind == ADD_MIDDLE)
            transform_filters_as(weights, &row, ADD_MIDDLE, job.quads, filters, m);
        else
            transform_filters_as(weights, &row, SUBTRACT_MIDDLE, job.quads, filters, m);
        for (size_t x = 0; x < side; x++) {
            job.tiles = inputs->data + (y * side + x) * inputs->position_bytes;
            /* The first positions each fetch one tap of the next panel. */
            job.ahead = y * side + x < 9 ? (lw_lookahead){(uintptr_t)weights->data + weights->panel_bytes +
                                                              (y * side + x) * weights->tap_bytes,
                                                          step}
                                         : (lw_lookahead){(uintptr_t)filters, 0};
            job.wide = filters + x * WIDE_BYTES;
            outlet.data = (uint8_t *)(products + (y * side + x) * 16);
            multiply_wide(&job, &outlet);
        }
    }
    const lw_winograd_sums sums = *shared;
    for (size_t half = 0; half < 2 * inputs->tiles; half++)
        transform_output((const sums32 *)products + half / 2 * 2 * positions + half % 2, 2, &sums, half / 2,
                         half % 2 * 8, NULL, m);
}

void lw_winograd_inputs_4_avx2(const lw_winograd_patch *patch, const lw_winograd_inputs *inputs, size_t first,
                               size_t count) {
    transform_inputs(patch, inputs, first, count, 4);
}

void lw_winograd_seal_4_avx2(const lw_winograd_inputs *inputs) {
    seal_inputs(inputs, 4);
}

void lw_winograd_multiply_4_avx2(const lw_winograd_inputs *inputs, const lw_winograd_weights *weights,
                                 uint8_t *filters, int32_t *products, const lw_winograd_sums *sums,
                                 lw_multiply_wide_fn *multiply_wide) {
    multiply_strip(inputs, weights, filters, products, sums, multiply_wide, 4);
}

static void multiply_4(const lw_winograd_inputs *inputs, const lw_winograd_weights *weights, uint8_t *filters,
                       int32_t *products, const lw_winograd_sums *sums) {
    lw_winograd_multiply_4_avx2(inputs, weights, filters, products, sums, lw_multiply_wide_avx2);
}

static void inputs_2(const lw_winograd_patch *patch, const lw_winograd_inputs *inputs, size_t first,
                     size_t count) {
    transform_inputs(patch, inputs, first, count, 2);
}

static void seal_2(const lw_winograd_inputs *inputs) {
    seal_inputs(inputs, 2);
}

static void multiply_2(const lw_winograd_inputs *inputs, const lw_winograd_weights *weights, uint8_t *filters,
                       int32_t *products, const lw_winograd_sums *sums) {
    multiply_strip(inputs, weights, filters, products, sums, lw_multiply_wide_avx2, 2);
}

const lw_winograd_kernel lw_winograd_4x4_avx2 = {
    .features = LW_FEATURES(AVX2),
    .name = "winograd_4x4_avx2",
    .m = 4,
    LW_WINOGRAD_256_LAYOUT,
    .costs = {.macs_per_cycle = 28, .filters = 32, .inputs = 4, .outputs = 6},
    .transform_inputs = lw_winograd_inputs_4_avx2,
    .seal_inputs = lw_winograd_seal_4_avx2,
    .multiply = multiply_4,
};

const lw_winograd_kernel lw_winograd_2x2_avx2 = {
    .features = LW_FEATURES(AVX2),
    .name = "winograd_2x2_avx2",
    .m = 2,
    LW_WINOGRAD_256_LAYOUT,
    .costs = {.macs_per_cycle = 28, .filters = 24, .inputs = 4, .outputs = 6},
    .transform_inputs = inputs_2,
    .seal_inputs = seal_2,
    .multiply = multiply_2,
};
