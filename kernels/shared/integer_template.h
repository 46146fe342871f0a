/* The vector form of kernels/scalar/integers.c, on kernels/shared/integer_lanes.h. A loop branches on the
 * dtypes, which costs little beside its arithmetic and keeps one copy of it. */
#include "kernels/shared/join_rows.h"
#include "kernels/shared/rounding.h"

typedef struct rescaler {
    ints multiplier, left, right;
    bool raises, lowers, halves;
} rescaler;

LW_INLINE rescaler rescaler_of(const int32_t multiplier[2]) {
    const int32_t exponent = multiplier[1], left = exponent > 0 ? exponent : 0;
    return (rescaler){spread_int(multiplier[0]),
                      spread_int(left),
                      spread_int(left - exponent),
                      exponent > 0,
                      exponent < 0,
                      exponent == 0 && multiplier[0] == 1 << 30};
}

LW_INLINE ints rescale(ints values, const rescaler *by) {
    return lowered(times(by->raises ? raised(values, by->left) : values, by->multiplier), by->right);
}

/* The input with the greater scale is just halved, and the other often needs no shift. */
LW_INLINE ints term(ints values, ints headroom, const rescaler *by) {
    const ints high = (ints)((words)values << (words)headroom);
    if (by->halves)
        return (high + 1) >> 1;
    const ints product = times(high, by->multiplier);
    return by->lowers ? lowered(product, by->right) : product;
}

typedef struct constants {
    rescaler by[3];
    ints zeros[2], zero, low, high;
    ints headroom, divisor, reciprocal;
    lw_integer_kind kind;
    uint32_t dtypes[3];
} constants;

LW_INLINE ints wrapping_product(ints a, ints b) {
    return (ints)((words)a * (words)b);
}

/* The estimate is off by less than 1.5, and the remainder shows which way. */
LW_INLINE ints mean(ints x, const constants *with) {
    const ints sign = x >> 31, size = abs_ints(x) + (with->divisor >> 1);
    const ints estimate = times(size, with->reciprocal);
    const ints rest = (ints)((words)size - (words)wrapping_product(estimate, with->divisor));
    return ((estimate - (rest >= with->divisor) + (rest >> 31)) ^ sign) - sign;
}

/* Here the first rescaler holds TFLite's multiplier, and its shift as `left`. */
LW_INLINE ints sigmoid_or_tanh(ints x, const constants *with) {
    const bool is_tanh = with->kind == LW_INTEGER_TANH;
    const ints bits = spread_int(is_tanh ? 8 : 9), step = spread_int(is_tanh ? 256 : 512);
    const ints shift = with->by[0].left, half = (ints)((words)spread_int(1) << (words)shift >> 1);
    const ints scaled = (x * with->by[0].multiplier + half) >> shift;
    const ints size = min_ints(abs_ints(scaled), 255 * step);
    ints base, next;
    look_up_pairs(lw_sigmoid_table, size >> bits, &base, &next);
    ints value = (base << bits) + (size & (step - 1)) * (next - base);
    if (!is_tanh)
        value -= (size == 255 * step) & step;
    value ^= scaled >> 31 & (65536 * step - 1);
    return is_tanh ? (value + (128 - (1 << 23))) >> 8 : (value + 512) >> 10;
}

LW_INLINE ints weight(ints distances, const constants *with) {
    const ints position = max_ints(rescale(distances, &with->by[2]), spread_int(-65535)) + 65535;
    ints base, next;
    look_up_pairs(lw_exp_table, position >> 7, &base, &next);
    return base + (((next - base) * (position & 127) + 64) >> 7);
}

LW_INLINE ints prelu(ints x, ints y, const constants *with) {
    const rescaler *plain = &with->by[0], *sloped = &with->by[2];
    const ints below = x < 0;
    const rescaler by = {choose(below, sloped->multiplier, plain->multiplier),
                         choose(below, sloped->left, plain->left), choose(below, sloped->right, plain->right),
                         .raises = plain->raises || sloped->raises};
    return rescale(choose(below, wrapping_product(x, y), x), &by);
}

/* `group` is a constant: the first of the kinds that share a loop. */
LW_INLINE ints result(ints x, ints y, const constants *with, lw_integer_kind group) {
    switch (group) {
    case LW_INTEGER_COPY:
        return with->kind == LW_INTEGER_COPY      ? x
               : with->kind == LW_INTEGER_RESCALE ? rescale(x, &with->by[2])
                                                  : mean(x, with);
    case LW_INTEGER_SIGMOID:
        return sigmoid_or_tanh(x, with);
    case LW_INTEGER_SUM: {
        const ints first = term(x, with->headroom, &with->by[0]),
                   second = term(y, with->headroom, &with->by[1]);
        const ints raw = with->kind == LW_INTEGER_SUM ? first + second : first - second;
        return rescale(with->kind == LW_INTEGER_SQUARED_DIFFERENCE ? wrapping_product(raw, raw) : raw,
                       &with->by[2]);
    }
    case LW_INTEGER_PRODUCT:
        return rescale(wrapping_product(x, y), &with->by[2]);
    case LW_INTEGER_PRELU:
        return prelu(x, y, with);
    case LW_INTEGER_GREATER:
        return with->kind == LW_INTEGER_GREATER ? max_ints(x, y) : min_ints(x, y);
    case LW_INTEGER_WEIGHT:
        return weight(x - y, with);
    default:
        return lowered(x * (y >> 5), y & 31);
    }
}

/* A row of one input. A repeated element is read as a vector of int32 that does not move on. */
typedef struct reader {
    const uint8_t *at;
    size_t step;
    uint32_t dtype;
} reader;

LW_INLINE reader open_row(const lw_source *source, size_t row, uint32_t dtype, ints *repeats) {
    const uint8_t *first = source->data + (ptrdiff_t)row * source->stride;
    if (!source->repeated)
        return (reader){first, LANES * lw_integer_bytes(dtype), dtype};
    *repeats = spread_int(lw_load_integer(dtype, first));
    return (reader){(const uint8_t *)repeats, 0, LW_INT32};
}

LW_INLINE ints read_next(reader *from, ints zero) {
    const ints values = load_ints(from->dtype, from->at);
    from->at += from->step;
    return (ints)((words)values - (words)zero);
}

typedef struct row_of_work {
    reader a, b;
    uint8_t *out;
    size_t vectors;
} row_of_work;

/* The functions that look in a table only ever have int16, and a softmax's second input is int32. */
LW_INLINE void map_row(row_of_work row, const constants *with, lw_integer_kind group) {
    const bool only_int16 = group == LW_INTEGER_SIGMOID || group >= LW_INTEGER_WEIGHT;
    const uint32_t dtype = only_int16 ? LW_INT16 : with->dtypes[2];
    const size_t out_step = LANES * lw_integer_bytes(dtype);
    if (only_int16)
        row.a.dtype = LW_INT16, row.b.dtype = LW_INT32;
    do {
        const ints x = read_next(&row.a, with->zeros[0]);
        const ints y = group >= LW_INTEGER_SUM ? read_next(&row.b, with->zeros[1]) : x;
        store_ints(dtype, row.out,
                   min_ints(max_ints(result(x, y, with, group), with->low), with->high) + with->zero);
        row.out += out_step;
    } while (--row.vectors);
}

static __attribute__((noinline)) void map_any_row(const row_of_work *row, const constants *restrict with) {
    if (with->kind <= LW_INTEGER_MEAN)
        map_row(*row, with, LW_INTEGER_COPY);
    else if (with->kind <= LW_INTEGER_TANH)
        map_row(*row, with, LW_INTEGER_SIGMOID);
    else if (with->kind <= LW_INTEGER_SQUARED_DIFFERENCE)
        map_row(*row, with, LW_INTEGER_SUM);
    else if (with->kind == LW_INTEGER_PRODUCT)
        map_row(*row, with, LW_INTEGER_PRODUCT);
    else if (with->kind == LW_INTEGER_PRELU)
        map_row(*row, with, LW_INTEGER_PRELU);
    else if (with->kind <= LW_INTEGER_LESSER)
        map_row(*row, with, LW_INTEGER_GREATER);
    else if (with->kind == LW_INTEGER_WEIGHT)
        map_row(*row, with, LW_INTEGER_WEIGHT);
    else
        map_row(*row, with, LW_INTEGER_SHARE);
}

/* Leaves out what is past each row's last whole vector. */
static void map_vectors(const lw_block *block, const lw_integer_stage *stage) {
    const int64_t zero = stage->out.zero_point;
    const uint32_t divisor = stage->kind == LW_INTEGER_MEAN ? (uint32_t)stage->divisor : 1;
    const constants with = {{rescaler_of(stage->multipliers[0]), rescaler_of(stage->multipliers[1]),
                             rescaler_of(stage->multipliers[2])},
                            {spread_int(stage->in[0].zero_point), spread_int(stage->in[1].zero_point)},
                            spread_int(stage->out.zero_point),
                            spread_int(lw_clamp(stage->bounds.low - zero, INT32_MIN, INT32_MAX)),
                            spread_int(lw_clamp(stage->bounds.high - zero, INT32_MIN, INT32_MAX)),
                            spread_int(stage->headroom),
                            spread_int(stage->divisor),
                            spread_int(divisor > 1 ? (int32_t)(0x80000000U / divisor) : INT32_MAX),
                            stage->kind,
                            {stage->in[0].dtype, stage->in[1].dtype, stage->out.dtype}};
    for (size_t row = 0; row < block->rows; row++) {
        ints repeats[2];
        row_of_work work = {.a = open_row(&block->in[0], row, with.dtypes[0], &repeats[0]),
                            .out = lw_block_out(block, row),
                            .vectors = block->columns / LANES};
        if (block->in[1].data)
            work.b = open_row(&block->in[1], row, with.dtypes[1], &repeats[1]);
        map_any_row(&work, &with);
    }
}

/* A row's last vector overlaps the one before it. It is worked out first and stored last, in case the row is
 * in place. */
static void map_ragged(const lw_block *block, const lw_integer_stage *stage) {
    enum { ROWS = 16 };
    ints lasts[ROWS];
    const size_t skipped = block->columns - LANES, width = lw_integer_bytes(stage->out.dtype);
    for (size_t first = 0; first < block->rows; first += ROWS) {
        const lw_block some = lw_rows_of_block(block, first, lw_min_size(ROWS, block->rows - first));
        lw_block ends = {{some.in[0], some.in[1]}, (uint8_t *)lasts, sizeof *lasts, some.rows, LANES};
        for (unsigned i = 0; i < 2; i++)
            if (ends.in[i].data && !ends.in[i].repeated)
                ends.in[i].data += skipped * lw_integer_bytes(stage->in[i].dtype);
        map_vectors(&ends, stage);
        map_vectors(&some, stage);
        for (size_t row = 0; row < some.rows; row++)
            for (size_t at = 0; at < width * LANES; at += LANES)
                memcpy(lw_block_out(&some, row) + skipped * width + at, (uint8_t *)&lasts[row] + at, LANES);
    }
}

static void map_any(const lw_block *block, const void *given) {
    const lw_integer_stage *stage = given;
    bool aligned = can_access(stage->out.dtype, (uintptr_t)block->out | (uintptr_t)block->out_stride);
    for (unsigned i = 0; i < 2; i++)
        aligned &=
            can_access(stage->in[i].dtype, (uintptr_t)block->in[i].data | (uintptr_t)block->in[i].stride);
    if (block->columns < LANES || !aligned)
        NARROWER(integers).run(block, stage);
    else if (block->columns % LANES)
        map_ragged(block, stage);
    else
        map_vectors(block, stage);
}

static void map_with_second(const lw_block *block, const lw_integer_stage *stage) {
    const size_t widths[] = {lw_integer_bytes(stage->in[0].dtype), lw_integer_bytes(stage->in[1].dtype),
                             lw_integer_bytes(stage->out.dtype)};
    if (block->columns <= 128 && lw_can_join_rows(block, widths))
        lw_run_joined(block, widths, map_any, stage);
    else
        map_any(block, stage);
}

static void map_integers(const lw_block *block, const lw_integer_stage *stage) {
    if (stage->kind > LW_INTEGER_SHARE)
        lw_integers_scalar.run(block, stage);
    else if (!LW_FIRMWARE && block->in[1].data)
        map_with_second(block, stage);
    else
        map_any(block, stage);
}
