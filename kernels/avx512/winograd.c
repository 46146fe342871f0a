/* F(4 x 4, 3 x 3) on vpdpwssd: a quarter of the multiplies, at half the rate of vpdpbusd.
 *
 * At each position, the inputs are [32 channels at a time][tile], with each quad in the order (0, 2, 1, 3).
 * The products are [tile][position][panel]. */
#include "kernels/winograd.h"

#include "kernels/avx2/bytes.h"
#include "kernels/avx2/lookahead.h"
#include "kernels/avx512/sink.h"

#define VECTOR_BYTES 64
#include "kernels/shared/twice.h"
#include "kernels/shared/winograd_template.h"

enum {
    SIDE = 6,
    POSITIONS = SIDE * SIDE,
    PANELS = 2,
    TILE_ROWS = 2,
    MOST_TILES = 12,
    CHUNK = 32,
    SLICE_CHANNELS = 192,
    POSITION_VECTORS =
        SLICE_CHANNELS / 2 * PANELS + 1 /* Odd, so that the positions fall in different sets. */
};

_Static_assert((int)SLICE_CHANNELS <= (int)MOST_EXACT_CHANNELS, "no sum of a slice may wrap");

LW_INLINE words scale_bytes(const uint8_t *bytes, words factors) {
    return (words)_mm512_maddubs_epi16((__m512i)factors, _mm512_loadu_si512(bytes));
}

LW_INLINE words load_channels(const uint8_t *pixel, uint8_t flip) {
    const __m256i order = _mm256_set_epi32(0x0f0d0e0c, 0x0b090a08, 0x07050604, 0x03010200, 0x0f0d0e0c,
                                           0x0b090a08, 0x07050604, 0x03010200);
    return (words)_mm512_cvtepi8_epi16(
        _mm256_shuffle_epi8(lw_load32(pixel) ^ _mm256_set1_epi8((char)flip), order));
}

static size_t chunk_bytes(const lw_winograd_inputs *inputs) {
    return (inputs->tiles + TILE_ROWS - 1) / TILE_ROWS * TILE_ROWS * sizeof(words);
}

static void transform_inputs(const lw_winograd_patch *shared, const lw_winograd_inputs *inputs, size_t first,
                             size_t count) {
    const lw_winograd_patch patch = *shared;
    words down[MAX_SIDE][MAX_SIDE];
    for (size_t channel = 0; channel < inputs->channels; channel += CHUNK) {
        uint8_t *rows = inputs->data + channel / CHUNK * chunk_bytes(inputs) + first * sizeof(words);
        for (size_t tile = 0; tile < count; tile++)
            transform_tile(&patch, patch.data + channel + 4 * tile * patch.pixel_stride, tile == 0, down,
                           rows + tile * sizeof(words), inputs->position_bytes, 4);
    }
}

/* The filters of a row of positions are [position][pair of channels][panel]. */
LW_INLINE void transform_filters_as(const lw_winograd_weights *weights, const filter_row *row, row_kind kind,
                                    size_t quads, words *filters) {
    const size_t tap_bytes = weights->tap_bytes;
    words factors[2][3], u[SIDE];
    spread_factors(row, factors);
    for (size_t panel = 0; panel < weights->panels; panel++) {
        const uint8_t *taps = weights->data + panel * weights->panel_bytes + 3 * row->first_row * tap_bytes;
        words *pair = filters + panel;
        for (const uint8_t *end = taps + 64 * quads; taps != end; taps += 64, pair += 2 * PANELS) {
            words even[SIDE];
            transform_filter_row(taps, tap_bytes, factors[0], kind, even, 4);
            transform_filter_row(taps, tap_bytes, factors[1], kind, u, 4);
            LW_UNROLL
            for (size_t x = 0; x < SIDE; x++) {
                pair[x * POSITION_VECTORS] = even[x];
                pair[x * POSITION_VECTORS + PANELS] = u[x];
            }
        }
    }
}

static __attribute__((noinline)) void transform_filters(const lw_winograd_weights *weights, size_t y,
                                                        size_t quads, words *filters) {
    const filter_row row = filter_row_of(y, 4);
    if (row.kind == ONE_ROW)
        transform_filters_as(weights, &row, ONE_ROW, quads, filters);
    else if (row.kind == ADD_MIDDLE)
        transform_filters_as(weights, &row, ADD_MIDDLE, quads, filters);
    else
        transform_filters_as(weights, &row, SUBTRACT_MIDDLE, quads, filters);
}

/* GCC copies the accumulator around the intrinsic, which costs a tile its registers. */
LW_INLINE sums32 dot_pairs(sums32 sums, __m512i inputs, words filters) {
#if defined(__GNUC__) && !defined(__clang__)
    __asm__("vpdpwssd %2, %1, %0" : "+v"(sums) : "v"(inputs), "v"(filters));
    return sums;
#else
    return (sums32)_mm512_dpwssd_epi32((__m512i)sums, inputs, (__m512i)filters);
#endif
}

/* Some channels at one position. */
typedef struct pass {
    const uint8_t *inputs;
    size_t chunk_bytes, pairs;
    const words *filters;
    sums32 *products;
} pass;

LW_INLINE void multiply_tiles(const pass *at, size_t first, int tiles, int panels) {
    sums32 sums[MOST_TILES][PANELS], *products = at->products + first * POSITIONS * PANELS;
    LW_UNROLL
    for (int tile = 0; tile < tiles; tile++)
        sums[tile][0] = sums[tile][1] = (sums32){0};
    const uint8_t *inputs = at->inputs + first * sizeof(words);
    const words *filters = at->filters;
    const size_t pairs = at->pairs, jump = at->chunk_bytes - sizeof(words);
    size_t pair = 0;
    do {
        LW_UNROLL
        for (int tile = 0; tile < tiles; tile++) {
            const __m512i two = _mm512_set1_epi32(lw_load_i32(inputs + tile * (ptrdiff_t)sizeof(words)));
            LW_UNROLL
            for (int p = 0; p < panels; p++)
                sums[tile][p] = dot_pairs(sums[tile][p], two, filters[p]);
        }
        filters += PANELS;
        inputs += ++pair % (CHUNK / 2) ? 4 : 4 + jump;
    } while (pair != pairs);
    LW_UNROLL
    for (int tile = 0; tile < tiles; tile++) {
        LW_UNROLL
        for (int p = 0; p < panels; p++)
            products[tile * POSITIONS * PANELS + p] = sums[tile][p];
    }
}

/* The last two groups share their tiles evenly, since a small one would wait for its sums. */
LW_INLINE void multiply_position_as(const pass *at, size_t left, int panels) {
    for (size_t first = 0, some; left; first += some, left -= some) {
        some = left >= MOST_TILES * 5 / 3 ? MOST_TILES
               : left > MOST_TILES        ? (left / TILE_ROWS + 1) / 2 * TILE_ROWS
                                          : left;
        LW_UNROLL
        for (int tiles = MOST_TILES; tiles > 0; tiles -= TILE_ROWS)
            if (some == (size_t)tiles)
                multiply_tiles(at, first, tiles, panels);
    }
}

LW_SIMPLIFIED_TWICE(static __attribute__((noinline)), multiply_position,
                    (const pass *at, size_t tiles, size_t panels), (at, tiles, panels)) {
    if (panels == PANELS)
        multiply_position_as(at, tiles, PANELS);
    else
        multiply_position_as(at, tiles, 1);
}

/* Two neighbouring pixels of both panels, or four of one, make a vector of bytes. */
LW_INLINE void store_tile(const lw_winograd_sums *target, const lw_bounds512 *bounds, size_t tile,
                          sums32 sums[][4][4], int panels) {
    const lw_winograd_place place = target->places[tile];
    const lw_sink *sink = &target->sink;
    const __mmask32 mask = _bzhi_u32(~0U, (unsigned)target->columns);
    const size_t joined = 4 / (size_t)panels;
    uint8_t *line = sink->data + place.offset;
    for (size_t y = 0; y < place.lines; y++, line += target->line_stride) {
        LW_UNROLL
        for (size_t x = 0; x < 4; x += joined) {
            __m512i scaled[4];
            LW_UNROLL
            for (size_t v = 0; v < 4; v++)
                scaled[v] = lw_scale_sums((__m512i)sums[v % panels][y][x + v / panels],
                                          _mm512_loadu_ps(sink->scales + v % panels * 16));
            const __m512i bytes = lw_transpose_lanes(lw_pack_bytes(bounds, scaled));
            LW_UNROLL
            for (size_t i = 0; i < joined; i++)
                if (x + i < place.pixels)
                    lw_store_part(line + (ptrdiff_t)(x + i) * sink->stride, mask, bytes, (int)i, (int)joined);
        }
    }
}

LW_INLINE void claim_tile(const lw_winograd_sums *target, size_t tile) {
    const uintptr_t corner = (uintptr_t)target->sink.data + (size_t)target->places[tile].offset;
    LW_UNROLL
    for (size_t pixel = 0; pixel < 16; pixel++)
        lw_claim_line(corner + pixel / 4 * (size_t)target->line_stride +
                      pixel % 4 * (size_t)target->sink.stride);
}

static void transform_outputs(const sums32 *products, size_t tiles, const lw_winograd_sums *shared,
                              size_t panels) {
    const lw_winograd_sums target = *shared;
    const lw_bounds512 bounds = lw_open_bounds(&target.sink);
    for (size_t tile = 0; tile < tiles; tile++, products += POSITIONS * PANELS) {
        sums32 sums[PANELS][4][4];
        if (target.places && tile + 2 < tiles)
            claim_tile(&target, tile + 2);
        for (size_t panel = 0; panel < panels; panel++)
            transform_output(products + panel, PANELS, &target, tile, 16 * panel,
                             target.places ? sums[panel] : NULL, 4);
        if (target.places && panels == PANELS)
            store_tile(&target, &bounds, tile, sums, PANELS);
        else if (target.places)
            store_tile(&target, &bounds, tile, sums, 1);
    }
}

static void multiply(const lw_winograd_inputs *inputs, const lw_winograd_weights *weights, uint8_t *filters,
                     int32_t *products, const lw_winograd_sums *sums) {
    const size_t quads = (inputs->channels + 3) / 4;
    pass at = {.inputs = inputs->data,
               .chunk_bytes = chunk_bytes(inputs),
               .pairs = 2 * quads,
               .products = (sums32 *)products};
    for (size_t y = 0; y < SIDE; y++) {
        transform_filters(weights, y, quads, (words *)filters);
        for (size_t x = 0; x < SIDE; x++, at.inputs += inputs->position_bytes, at.products += PANELS) {
            at.filters = (const words *)filters + x * POSITION_VECTORS;
            /* Each position fetches half a tap of the next two panels. */
            const size_t part = y * SIDE + x;
            lw_lookahead ahead = {(uintptr_t)weights->data + (PANELS + part / 18) * weights->panel_bytes +
                                      part % 18 / 2 * weights->tap_bytes + part % 2 * 32 * quads,
                                  64};
            for (size_t line = 0; line < (quads + 1) / 2; line++)
                lw_look_ahead(&ahead, 1);
            multiply_position(&at, at.chunk_bytes / sizeof(words), weights->panels);
        }
    }
    transform_outputs((const sums32 *)products, inputs->tiles, sums, weights->panels);
}

const lw_winograd_kernel lw_winograd_4x4_avx512 = {
    .features = LW_FEATURES(AVX512),
    .name = "winograd_4x4_avx512",
    .stores = true,
    .m = 4,
    .tile_rows = TILE_ROWS,
    .strip_panels = PANELS,
    .channel_align = CHUNK,
    .slice_channels = SLICE_CHANNELS,
    .filter_bytes = SIDE * POSITION_VECTORS * sizeof(words),
    .costs = {.macs_per_cycle = 58, .filters = 19, .inputs = 3, .outputs = 3},
    .transform_inputs = transform_inputs,
    .multiply = multiply,
};
