/* The kernel for block-quantized weights on vectors without a size, so it is also valid C++. A tile is one
 * vector of columns, and unpacks in registers, with the format decided as it runs.
 *
 * A tier includes its floats.h, and defines quantize_rows, as in block_rows_template.h, and:
 *   ints dot(sums, weights, step)   Adds the products of each lane's four int8 with the four at `step`.
 *   ints load_unsigned(source)      A byte for each lane.
 *   ints look_up(values)            lw_block_table, on each byte. */

LW_INLINE ints load_ints(const uint8_t *source) {
    return bits_of(load_floats(source, LANES));
}

LW_INLINE ints bits_at(ints values, int shift, int32_t mask) {
    return and_bits(shift_right(values, shift), spread_int(mask));
}

/* A field in which columns i and i + 8 share `bytes`, shifted so that the vector's own nibbles are the low
 * ones. With 16 lanes, each half comes from a load of its own, which stays inside the record. */
LW_INLINE ints load_shared(const uint8_t *field, size_t column, size_t bytes) {
    const uint8_t *own = field + column % 8 * bytes;
    const ints loaded = bytes == 1 ? load_unsigned(own) : bits_of(load_floats(own, lw_min_size(LANES, 8)));
    if (LANES <= 8)
        return shift_right(loaded, column < 8 ? 0 : 4);
    const ints upper = shift_right(bytes == 1 ? load_unsigned(own - 8) : load_ints(own - 32), 4);
    return bits_of(first_lanes(8, from_bits(loaded), from_bits(upper)));
}

/* One step's T[v], as int8. */
LW_INLINE ints unpack(const lw_group_layout *layout, const uint8_t *unit, size_t column, int step) {
    const uint8_t *own = unit + 4 * column, *high = unit + (size_t)2 * LW_STEP_BYTES;
    const ints flip = spread_int(~0x7f7f7f7f);
    if (layout->bits == 8)
        return xor_bits(load_ints(own + (ptrdiff_t)step * LW_STEP_BYTES), flip);
    if (layout->bits == 2)
        return bits_at(load_ints(own), 2 * step, 0x03030303);
    const ints low =
        bits_at(load_ints(own + (ptrdiff_t)(step / 2) * LW_STEP_BYTES), step % 2 * 4, 0x0f0f0f0f);
    if (layout->bits == 4)
        return layout->has_table ? xor_bits(look_up(low), flip) : low;
    return or_bits(low,
                   shift_left(layout->bits == 5 ? bits_at(load_shared(high, column, 4), step, 0x01010101)
                                                : bits_at(load_ints(high + 4 * column), 2 * step, 0x03030303),
                              4));
}

LW_INLINE floats load_scales(const lw_group_layout *layout, const uint8_t *field, size_t column) {
    return layout->float_bytes == 2 ? load_fp16(field + 2 * column, LANES)
                                    : load_floats(field + 4 * column, LANES);
}

LW_INLINE int32_t load_i16(const uint8_t *source) {
    int16_t value;
    memcpy(&value, source, sizeof value);
    return value;
}

/* One row's t. `sums` is its first dword of them, and the next lies `stride` on. Not inlined, since it is
 * long. */
static __attribute__((noinline)) floats finish_row(const lw_group_layout *layout, const uint8_t *record,
                                                   size_t column, ints total, floats d, const uint8_t *sums,
                                                   size_t stride) {
    const uint8_t *offsets = record + layout->at_offset;
    if (layout->offset == LW_ZERO_POINT) {
        const ints z = layout->bits == 8 ? load_unsigned(offsets + column)
                                         : add_ints(bits_at(load_shared(offsets, column, 1), 0, 15),
                                                    spread_int(-LW_COMMON_ZERO));
        return multiply(to_floats(add_ints(total, multiply_ints(z, spread_int(-lw_load_i32(sums))))), d);
    }
    floats e = load_scales(layout, offsets, column), minimums = spread(lw_load_f32(sums));
    if (layout->offset == LW_FLOAT_ZERO_POINT)
        e = negated(multiply(e, d));
    if (lw_has_sub_blocks(layout)) {
        ints sum = spread_int(0);
        for (size_t j = 0; j < LW_MAX_GROUP / 32; j++) {
            const ints pairs =
                bits_of(load_bf16(record + layout->at_m + 2 * (j / 2 * LW_BLOCK_COLUMNS + column), LANES));
            sum = add_ints(sum, multiply_ints(bits_at(pairs, j % 2 ? 24 : 16, 255),
                                              spread_int(load_i16(sums + j / 2 * stride + j % 2 * 2))));
        }
        minimums = to_floats(sum);
    }
    return multiply_add(to_floats(total), d, multiply(minimums, e));
}

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments name new variables
/* Such vectors fit no array, but pointers to them do, and the compiler sees through those. */
#define FOR_EACH_ROW(type, name, start)                                                                      \
    type name##_0 = start, name##_1 = start, name##_2 = start, name##_3 = start;                             \
    type *const name[LW_BLOCK_ROWS] = {&name##_0, &name##_1, &name##_2, &name##_3}
#define EACH_ROW(row)                                                                                        \
    LW_UNROLL                                                                                                \
    for (size_t row = 0; (row) < height; (row)++)
// NOLINTEND(bugprone-macro-parentheses)

LW_INLINE void multiply_tile(const lw_block_job *job, const lw_row_layout *rows, size_t first_row,
                             size_t first_column, size_t height) {
    const lw_group_layout layout = *job->layout;
    const size_t column = first_column % LW_BLOCK_COLUMNS,
                 columns = lw_min_size(LANES, job->columns - first_column);
    const size_t last_row = job->row_count - 1;
    const uint8_t *record = job->panels + first_column / LW_BLOCK_COLUMNS * job->panel_stride;
    FOR_EACH_ROW(floats, acc, spread(0));
    EACH_ROW(row)
    if (job->first_group)
        *acc[row] =
            load_floats(lw_sums_at(job, lw_min_size(first_row + row, last_row), first_column), columns);
    for (size_t group = 0; group < job->groups; group++, record += layout.bytes) {
        const uint8_t *head = lw_prepared_rows(job, rows, first_row, group);
        const uint8_t *q = head + 4 * height * (1 + rows->sum_words), *unit = record + layout.at_values;
        FOR_EACH_ROW(ints, total, spread_int(0));
        for (size_t run = 0; run < rows->runs; run++) {
            FOR_EACH_ROW(ints, sum, spread_int(0));
            EACH_ROW(row)
            *sum[row] = spread_int(lw_load_i32(q + 4 * row));
            q += 4 * height;
            for (size_t i = 0; i < rows->run_units;
                 i++, q += LW_UNIT_K * height, unit += (size_t)32 * layout.bits) {
                for (int step = 0; step < 4; step++) {
                    const ints weights = unpack(&layout, unit, column, step);
                    EACH_ROW(row)
                    *sum[row] = dot(*sum[row], weights, q + LW_UNIT_K * row + (ptrdiff_t)LW_STEP_K * step);
                }
            }
            if (rows->runs > 1) {
                const ints byte = load_unsigned(record + layout.at_c + run * LW_BLOCK_COLUMNS + column);
                const ints c = add_ints(xor_bits(byte, spread_int(128)), spread_int(-128));
                EACH_ROW(row)
                *sum[row] = multiply_ints(*sum[row], c);
            }
            EACH_ROW(row)
            *total[row] = add_ints(*total[row], *sum[row]);
        }
        const floats d = load_scales(&layout, record, column);
        EACH_ROW(row) {
            const floats t = layout.offset ? finish_row(job->layout, record, column, *total[row], d,
                                                        head + 4 * (height + row), 4 * height)
                                           : multiply(to_floats(*total[row]), d);
            *acc[row] = multiply_add(t, spread(lw_load_f32(head + 4 * row)), *acc[row]);
        }
    }
    /* Adding 0 removes -0. Doing so before the last group changes no result. */
    EACH_ROW(row)
    if (first_row + row <= last_row)
        store_floats(lw_sums_at(job, first_row + row, first_column), add(*acc[row], spread(0)), columns);
}

static void multiply_blocks(const lw_block_job *job) {
    const lw_row_layout rows = lw_lay_out_rows(job->layout, LW_SIGNED_WEIGHTS);
    for (size_t column = 0; column < job->columns; column += LANES) {
        for (size_t row = 0; row < job->row_count; row += lw_tile_height(job->row_count - row)) {
            if (lw_tile_height(job->row_count - row) == 1)
                multiply_tile(job, &rows, row, column, 1);
            else
                multiply_tile(job, &rows, row, column, LW_BLOCK_ROWS);
        }
    }
}

#define DOT LW_SIGNED_WEIGHTS
#include "kernels/shared/block_entries_template.h"
