/* The transforms of F(4 x 4, 3 x 3) and F(2 x 2, 3 x 3), in int16 and wrapping int32.
 *
 * F(4): the filter's rows are scaled by 24 to whole numbers, except the last, which gets 6 there and 4 in the
 * output transform. Rows 1 and 2 have their signs there too. Transformed inputs reach 10^2 * 128 and filters
 * 12^2 * 128, so both fit int16, and so does their sum. A result is 576 S: times the inverse of 9 modulo
 * 2^32, that is 64 S, which is exact while |S| < 2^25. Inputs and weights are at most 128 in magnitude, so
 * that holds for any values in up to 227 channels. F(2): the filter's rows are doubled, and a result is 4 S,
 * exact while |S| < 2^29.
 *
 * Before this, a tier defines VECTOR_BYTES, and after it scale_bytes. Position y * (m + 2) + x holds row y
 * and column x of a transformed tile. */

enum { MAX_SIDE = 6, INVERSE_OF_9 = 0x38e38e39, MOST_EXACT_CHANNELS = 227 };

typedef uint16_t words __attribute__((vector_size(VECTOR_BYTES)));
typedef uint32_t sums32 __attribute__((vector_size(VECTOR_BYTES)));
typedef int32_t signed32 __attribute__((vector_size(VECTOR_BYTES)));

/* The low bytes of `factors` multiply the even int8 at `bytes`, and the high bytes the odd ones. */
LW_INLINE words scale_bytes(const uint8_t *bytes, words factors);

LW_INLINE void filter_line(const words g[3], words *u, int m) {
    const words ends = g[0] + g[2];
    if (m == 2) {
        u[0] = g[0] + g[0];
        u[1] = ends + g[1];
        u[2] = ends - g[1];
        u[3] = g[2] + g[2];
        return;
    }
    /* Hidden, or GCC turns one multiply into two or three other instructions. */
    words six = (words){0} + 6;
#ifndef __clang__
    __asm__("" : "+v"(six));
#endif
    const words middle = g[1] + g[1], even = g[0] + (g[2] << 2);
    u[0] = g[0] * six;
    u[1] = (ends + g[1]) << 2;
    u[2] = (ends - g[1]) << 2;
    u[3] = even + middle;
    u[4] = even - middle;
    u[5] = g[2] * six;
}

/* The same transform down the kernel, for one row of positions: the factors of the kernel's rows. */
typedef enum row_kind { ONE_ROW, ADD_MIDDLE, SUBTRACT_MIDDLE } row_kind;

typedef struct filter_row {
    uint8_t kind, first_row, factors[3];
} filter_row;

static inline filter_row filter_row_of(size_t y, int m) {
    static const filter_row of_4[] = {
        {ONE_ROW, 0, {6}},          {ADD_MIDDLE, 0, {4, 4, 4}},      {SUBTRACT_MIDDLE, 0, {4, 4, 4}},
        {ADD_MIDDLE, 0, {1, 2, 4}}, {SUBTRACT_MIDDLE, 0, {1, 2, 4}}, {ONE_ROW, 2, {6}}};
    static const filter_row of_2[] = {
        {ONE_ROW, 0, {2}}, {ADD_MIDDLE, 0, {1, 1, 1}}, {SUBTRACT_MIDDLE, 0, {1, 1, 1}}, {ONE_ROW, 2, {2}}};
    return m == 2 ? of_2[y] : of_4[y];
}

/* One row of positions for the even or the odd channels of a quad, whose first tap is at `taps`. */
LW_INLINE void transform_filter_row(const uint8_t *taps, size_t tap_bytes, const words factors[3],
                                    row_kind kind, words *u, int m) {
    words g[3];
    LW_UNROLL
    for (size_t x = 0; x < 3; x++) {
        g[x] = scale_bytes(taps + x * tap_bytes, factors[0]);
        if (kind == ONE_ROW)
            continue;
        const words middle = scale_bytes(taps + (3 + x) * tap_bytes, factors[1]);
        g[x] += scale_bytes(taps + (6 + x) * tap_bytes, factors[2]);
        g[x] = kind == ADD_MIDDLE ? g[x] + middle : g[x] - middle;
    }
    filter_line(g, u, m);
}

LW_INLINE void spread_factors(const filter_row *row, words factors[2][3]) {
    LW_UNROLL
    for (int y = 0; y < 3; y++) {
        factors[0][y] = (words){0} + row->factors[y];
        factors[1][y] = factors[0][y] << 8;
    }
}

LW_INLINE void input_line(const words *d, words *v, int m) {
    if (m == 2) {
        v[0] = d[0] - d[2];
        v[1] = d[1] + d[2];
        v[2] = d[2] - d[1];
        v[3] = d[1] - d[3];
        return;
    }
    const words even4 = d[4] - (d[2] << 2), odd4 = d[3] - (d[1] << 2);
    const words even = d[4] - d[2], odd = d[3] - d[1], odd2 = odd + odd;
    v[0] = ((d[0] - d[2]) << 2) + even;
    v[1] = even4 + odd4;
    v[2] = even4 - odd4;
    v[3] = even + odd2;
    v[4] = even - odd2;
    v[5] = d[5] - d[3] - (odd2 + odd2);
}

/* A pixel's channels in the order of a transformed row, from the bytes at `pixel`. The tier defines it. */
LW_INLINE words load_channels(const uint8_t *pixel, uint8_t flip);

/* One vector of channels of a tile. Neighbouring tiles share two columns, which go through the vertical
 * transform once: `down` carries them over. */
LW_INLINE void transform_tile(const lw_winograd_patch *patch, const uint8_t *pixel, bool is_first,
                              words down[MAX_SIDE][MAX_SIDE], uint8_t *row, size_t position_bytes, int m) {
    for (size_t x = is_first ? 0 : 2; x < (size_t)m + 2; x++) {
        words d[MAX_SIDE];
        LW_UNROLL
        for (size_t y = 0; y < (size_t)m + 2; y++)
            d[y] = load_channels(pixel + x * patch->pixel_stride + y * patch->row_stride, patch->flip);
        input_line(d, down[x], m);
    }
    for (int y = 0; y < m + 2; y++) {
        words d[MAX_SIDE], v[MAX_SIDE];
        LW_UNROLL
        for (int x = 0; x < m + 2; x++)
            d[x] = down[x][y];
        down[0][y] = d[m];
        down[1][y] = d[m + 1];
        input_line(d, v, m);
        LW_UNROLL
        for (int x = 0; x < m + 2; x++, row += position_bytes)
            memcpy(row, &v[x], sizeof v[x]);
    }
}

LW_INLINE void output_line(const sums32 *p, sums32 *y, int m) {
    const sums32 sum12 = p[1] + p[2];
    if (m == 2) {
        y[0] = p[0] + sum12;
        y[1] = p[1] - p[2] - p[3];
        return;
    }
    const sums32 difference21 = p[2] - p[1], sum34 = p[3] + p[4], difference34 = p[3] - p[4],
                 twice = difference34 + difference34;
    y[0] = p[0] - sum12 + sum34;
    y[1] = difference21 + twice;
    y[2] = (sum34 << 2) - sum12;
    y[3] = difference21 + ((twice + p[5]) << 2);
}

/* One vector of columns of a tile. Its products lie `position_step` vectors apart. The sums go to `kept`, if
 * that is not NULL. */
LW_INLINE void transform_output(const sums32 *products, size_t position_step, const lw_winograd_sums *sums,
                                size_t tile, size_t column, sums32 (*kept)[4], int m) {
    const size_t side = (size_t)m + 2, row_step = sums->row_step, line_step = sums->line_step;
    const int32_t *offsets = sums->offsets;
    int32_t *corner = sums->data + tile * (size_t)m * row_step + column;
    sums32 across[MAX_SIDE][MAX_SIDE - 2], p[MAX_SIDE], results[MAX_SIDE - 2];
    LW_UNROLL
    for (size_t y = 0; y < side; y++) {
        LW_UNROLL
        for (size_t x = 0; x < side; x++, products += position_step)
            p[x] = *products;
        output_line(p, across[y], m);
    }
    LW_UNROLL
    for (size_t x = 0; x < (size_t)m; x++) {
        LW_UNROLL
        for (size_t y = 0; y < side; y++)
            p[y] = across[y][x];
        output_line(p, results, m);
        LW_UNROLL
        for (size_t y = 0; y < (size_t)m; y++) {
            int32_t *target = corner + y * line_step + x * row_step;
            sums32 sum;
            memcpy(&sum, offsets ? offsets + column : target, sizeof sum);
            sum += (sums32)(m == 2 ? (signed32)results[y] >> 2 : (signed32)(results[y] * INVERSE_OF_9) >> 6);
            memcpy(kept ? (void *)&kept[y][x] : target, &sum, sizeof sum);
        }
    }
}
