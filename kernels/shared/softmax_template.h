/* The vector form of kernels/scalar/softmax.c. Include a tier's lanes.h first. It also has:
 *   uint8_t greatest_byte(bytes), bool any_byte(bytes)
 *
 * There are only 256 distances, so their weights are tabled for all of a block's rows. */
#include "kernels/softmax.h"

/* With fewer values than this, the table would cost more than it saves. */
enum { FEWEST_VALUES = 16 };
enum { SHORT_ROW = 12, MANY_PAIRS = 384 };

LW_INLINE ints halved(ints value, int shift) {
    return (ints)(((words)value + (1U << (shift - 1))) >> shift);
}

/* Distances past the radius may wrap on the way, and are masked. */
LW_INLINE ints weights_of(ints distances, const lw_softmax_stage *stage) {
    const int left = stage->multiplier[1] > 0 ? stage->multiplier[1] : 0, right = left - stage->multiplier[1];
    const ints near = distances <= stage->radius;
    ints exponent = times((ints)((words)(-distances & near) << left), spread_int(stage->multiplier[0]));
    if (right)
        exponent = -halved(-exponent, right);
    const ints rest = (exponent & (LW_QUARTER - 1)) - LW_QUARTER;
    const ints x = rest * 32 + (1 << 28), square = times(x, x);
    const ints higher = times(halved(times(square, square), 2) + times(square, x), spread_int(LW_THIRD));
    ints result = LW_EXP_EIGHTH + times(spread_int(LW_EXP_EIGHTH), x + halved(higher + square, 1));
    for (int bit = 0; bit < LW_EXP_STEPS; bit++)
        result = choose(((rest - exponent) & (LW_QUARTER << bit)) == 0, result,
                        times(result, spread_int(lw_exp_steps[bit])));
    return choose(exponent == 0, spread_int(INT32_MAX), result) & near;
}

typedef struct weight_table {
    _Alignas(VECTOR_BYTES) int32_t weights[256];
    uint32_t addends[256]; /* What each adds to the sum, in reverse order. */
} weight_table;

typedef struct softmax_row {
    bytes in_flip, out_flip, greatest;
    bytes reach; /* Distances past this give 0. */
    const int32_t *weights;
    lw_reciprocal by;
} softmax_row;

/* In the order of `widen`. A gather instruction is no faster, and on some CPUs far slower. `volatile` keeps
 * the compiler from extracting the bytes from a register one by one. */
LW_INLINE ints weights_at(const int32_t *weights, const volatile uint8_t *distances, int part) {
    ints found = {0};
    LW_UNROLL
    for (int lane = 0; lane < LANES; lane++)
        found[lane] = weights[distances[lane / 4 * 16 + 4 * part + lane % 4]];
    return found;
}

LW_INLINE bytes probabilities(bytes values, bytes unused, const void *constants) {
    const softmax_row *row = constants;
    const bytes distances = row->greatest - (values ^ row->in_flip);
    (void)unused;
    if (!any_byte((bytes)(distances <= row->reach)))
        return row->out_flip;
    ints parts[4];
    FOR_PARTS (part)
        parts[part] = halved(
            times(weights_at(row->weights, (const uint8_t *)&distances, part), spread_int(row->by.fraction)),
            row->by.shift);
    return narrow(parts, 0) ^ row->out_flip;
}

LW_INLINE uint8_t greatest_in(const uint8_t *in, size_t count, bytes flip) {
    const size_t width = lw_min_size(count, VECTOR_BYTES);
    bytes greatest = load_bytes(in + count - width, width) ^ flip;
    for (size_t at = 0; at + VECTOR_BYTES < count; at += VECTOR_BYTES)
        greatest = max_bytes(greatest, load_bytes(in + at, VECTOR_BYTES) ^ flip);
    return greatest_byte(greatest);
}

/* Value v of the row has its addend at `shift` + v. */
LW_INLINE uint64_t sum_row(const uint8_t *in, size_t count, const uint32_t *addends, ptrdiff_t shift,
                           bool is_signed) {
    uint64_t sum = 0;
    size_t at = 0;
    for (; at + 8 <= count; at += 8) {
        uint32_t some = 0;
        LW_UNROLL
        for (size_t i = at; i < at + 8; i++)
            some += addends[shift + (is_signed ? (int8_t)in[i] : in[i])];
        sum += some;
    }
    for (; at < count; at++)
        sum += addends[shift + (is_signed ? (int8_t)in[at] : in[at])];
    return sum;
}

/* A distance past which every probability rounds to 0. Weights fall with distance, but for errors far below
 * the margin of a quarter that this leaves. */
LW_INLINE int32_t reach_of(const int32_t *weights, uint64_t sum) {
    const int64_t least = (int64_t)(sum * 6);
    int32_t reach = 0;
    LW_UNROLL
    for (int32_t step = 128; step; step /= 2)
        reach += weights[reach + step] >= least ? step : 0;
    return reach;
}

/* lw_softmax_reciprocal's fractions, from sums that are scaled into [1/2, 1). */
LW_INLINE ints reciprocals_of(ints scaled) {
    ints x = 1515870810 + times(scaled, spread_int(-1010580540));
    for (int step = 0; step < 3; step++)
        x += 4 * times(x, (1 << 29) - times(scaled, x));
    return choose(x >= 1 << 30, spread_int(INT32_MAX), (ints)((words)x << 1));
}

/* Turns weights into probabilities, with a row in each lane. The sums are below 2^24, so floats hold them
 * exactly, and show their leading bits. */
LW_INLINE void share_out(ints *columns, size_t count) {
    ints sums = {0};
    for (size_t i = 0; i < count; i++)
        sums += halved(columns[i], LW_SUM_SHIFT);
    const ints bits = (ints)to_floats(sums), fractions = reciprocals_of(((bits & 0x7fffff) | 0x800000) << 7);
    const words shifts = (words)(bits >> 23) - 127 + 4;
    for (size_t i = 0; i < count; i++) {
        const ints shares = (ints)((((words)times(columns[i], fractions) >> (shifts - 1)) + 1) >> 1);
        columns[i] = shares - (shares >> 8); /* At most 256, which becomes 255. */
    }
}

/* Rows that would leave most of a vector empty get a lane each. Spare lanes repeat the last row. */
static void softmax_short_rows(lw_block block, const weight_table *table, uint8_t in_flip, uint8_t out_flip) {
    enum { VECTORS = 4, GROUP = VECTORS * LANES };
    ints groups[VECTORS][SHORT_ROW];
    for (size_t first = 0; first < block.rows; first += GROUP) {
        const size_t rows = lw_min_size(block.rows - first, GROUP), vectors = (rows + LANES - 1) / LANES;
        for (size_t row = 0; row < vectors * LANES; row++) {
            const uint8_t *in = lw_block_in(&block, 0, first + lw_min_size(row, rows - 1));
            int32_t *lane = (int32_t *)groups[row / LANES] + row % LANES;
            size_t top = 0;
            for (size_t i = 0; i < block.columns; i++)
                top = (size_t)(in[i] ^ in_flip) > top ? in[i] ^ in_flip : top;
            for (size_t i = 0; i < block.columns; i++)
                lane[i * LANES] = table->weights[top - (in[i] ^ in_flip)];
        }
        for (size_t v = 0; v < vectors; v++)
            share_out(groups[v], block.columns);
        for (size_t row = 0; row < rows; row++) {
            const int32_t *lane = (const int32_t *)groups[row / LANES] + row % LANES;
            uint8_t *out = lw_block_out(&block, first + row);
            for (size_t i = 0; i < block.columns; i++)
                out[i] = (uint8_t)lane[i * LANES] ^ out_flip;
        }
    }
}

/* Of two values, only the difference counts. So the results for each distance are worked out once. */
static void softmax_pairs(lw_block block, const weight_table *table, uint8_t in_flip, uint8_t out_flip) {
    uint8_t results[256][2];
    for (size_t distance = 0; distance < 256; distance++) {
        results[distance][0] = (uint8_t)distance;
        results[distance][1] = 0;
    }
    softmax_short_rows((lw_block){{{results[0], 2, false}}, results[0], 2, 256, 2}, table, 0, out_flip);
    for (size_t row = 0; row < block.rows; row++) {
        const uint8_t *in = lw_block_in(&block, 0, row);
        const int difference = (in[0] ^ in_flip) - (in[1] ^ in_flip), swapped = difference < 0;
        const uint8_t *pair = results[swapped ? -difference : difference];
        uint8_t *out = lw_block_out(&block, row);
        out[0] = pair[swapped];
        out[1] = pair[!swapped];
    }
}

static void softmax_fixed(const lw_block *block, const lw_softmax_stage *stage) {
    const size_t columns = block->columns;
    if (block->rows * columns < FEWEST_VALUES) {
        lw_softmax_scalar.run(block, stage);
        return;
    }
    weight_table table;
    for (int first = 0; first < 256; first += LANES) {
        const ints weights = first > stage->radius ? (ints){0} : weights_of(lane_numbers() + first, stage);
        const ints addends = halved(weights, LW_SUM_SHIFT);
        memcpy(table.weights + first, &weights, sizeof weights);
        LW_UNROLL
        for (int lane = 0; lane < LANES; lane++)
            table.addends[255 - first - lane] = (uint32_t)addends[lane];
    }
    if (columns == 2 && block->rows >= MANY_PAIRS) {
        softmax_pairs(*block, &table, stage->in_flip, stage->out_flip);
        return;
    }
    if (columns <= SHORT_ROW) {
        softmax_short_rows(*block, &table, stage->in_flip, stage->out_flip);
        return;
    }
    softmax_row row = {.weights = table.weights,
                       .in_flip = spread_byte(stage->in_flip),
                       .out_flip = spread_byte(stage->out_flip)};
    for (size_t i = 0; i < block->rows; i++) {
        const uint8_t *in = lw_block_in(block, 0, i), top = greatest_in(in, columns, row.in_flip);
        const uint64_t sum = stage->in_flip ? sum_row(in, columns, table.addends, 255 + 128 - top, true)
                                            : sum_row(in, columns, table.addends, 255 - top, false);
        row.greatest = spread_byte(top);
        row.reach = spread_byte(columns > 4 * VECTOR_BYTES ? reach_of(table.weights, sum) : 255);
        row.by = lw_softmax_reciprocal(sum);
        map_block(
            &(lw_block){.in = {{in, 0, false}}, .out = lw_block_out(block, i), .rows = 1, .columns = columns},
            ONE_INPUT, probabilities, &row);
    }
}
