/* The vector form of kernels/scalar/softmax.c. Include a tier's lanes.h first. It also has:
 *   uint8_t greatest_byte(bytes), bool any_byte(bytes)
 *
 * There are only 256 distances, so their weights are tabled for all of a block's rows. */
#include "kernels/softmax.h"

/* With fewer values than this, the table would cost more than it saves. */
enum { FEWEST_VALUES = 16 };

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
