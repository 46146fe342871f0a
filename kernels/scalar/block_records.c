/* Writes a panel's record, and reads one column of it. kernels/blocks.h gives the layout. */
#include "kernels/blocks.h"
#include "kernels/scalar/floats.h"

/* IQ4_NL's values, plus its z of 128. */
const uint8_t lw_block_table[16] = {1, 24, 45, 63, 79, 93, 106, 118, 129, 141, 153, 166, 181, 197, 217, 241};

enum { HALF = LW_BLOCK_COLUMNS / 2, HIGH_BITS = 2 * LW_STEP_BYTES };
#define EACH_BYTE(value) (0x01010101U * (value))

void lw_lay_out_group(lw_group_layout *layout) {
    const unsigned scales = LW_BLOCK_COLUMNS * layout->float_bytes;
    const unsigned zeros = layout->bits == 8 ? LW_BLOCK_COLUMNS : HALF;
    const unsigned integers =
        lw_has_sub_blocks(layout) ? LW_BLOCK_COLUMNS * layout->k / layout->sub_block_k : 0;
    layout->at_offset = (uint16_t)scales;
    layout->at_c = (uint16_t)(scales + (lw_has_minimums(layout) ? scales : layout->offset ? zeros : 0));
    layout->at_m = (uint16_t)(layout->at_c + integers);
    layout->at_values = (uint16_t)(layout->at_m + (layout->offset ? integers : 0));
    layout->bytes = (uint16_t)(layout->at_values + LW_BLOCK_COLUMNS * layout->k * layout->bits / 8);
}

static uint32_t load(const uint8_t *source) {
    return (uint32_t)lw_load_i32(source);
}

static void store(uint8_t *target, uint32_t word) {
    memcpy(target, &word, sizeof word);
}

/* Bits `shift` and up of each step's bytes, `width` of them, laid side by side. */
LW_INLINE uint32_t gather_bits(const uint8_t *values, unsigned steps, unsigned shift, unsigned width,
                               unsigned bits) {
    const uint32_t mask = shift == 0 && width == bits ? UINT32_MAX : EACH_BYTE((1U << width) - 1);
    uint32_t word = 0;
    LW_UNROLL
    for (size_t step = 0; step < steps; step++)
        word |= (load(values + LW_STEP_K * step) >> shift & mask) << width * step;
    return word;
}

LW_INLINE void write_values(const lw_group *groups, size_t count, uint8_t *unit, unsigned bits) {
    const unsigned low_bits = bits == 5 || bits == 6 ? 4 : bits, steps = 8 / low_bits;
    for (size_t k = 0; k < count; k += LW_UNIT_K, unit += (size_t)32 * bits) {
        for (size_t column = 0; column < LW_BLOCK_COLUMNS; column++) {
            const uint8_t *values = groups[column].values + k;
            LW_UNROLL
            for (size_t line = 0; line < low_bits / 2; line++)
                store(unit + line * LW_STEP_BYTES + 4 * column,
                      gather_bits(values + line * steps * LW_STEP_K, steps, 0, low_bits, bits));
            if (bits == 6)
                store(unit + HIGH_BITS + 4 * column, gather_bits(values, 4, 4, 2, bits));
        }
        for (size_t column = 0; bits == 5 && column < HALF; column++)
            store(unit + HIGH_BITS + 4 * column,
                  gather_bits(groups[column].values + k, 4, 4, 1, bits) |
                      gather_bits(groups[column + HALF].values + k, 4, 4, 1, bits) << 4);
    }
}

/* The low `bytes` of each column's d or offset. */
LW_INLINE void write_field(const lw_group *groups, bool is_offset, size_t bytes, uint8_t *field) {
    for (size_t column = 0; column < LW_BLOCK_COLUMNS; column++)
        memcpy(field + column * bytes, is_offset ? &groups[column].offset : &groups[column].d, bytes);
}

void lw_write_record(const lw_group_layout *layout, const lw_group groups[LW_BLOCK_COLUMNS],
                     uint8_t *record) {
    uint8_t *offsets = record + layout->at_offset, *values = record + layout->at_values;
    for (size_t field = 0; field <= lw_has_minimums(layout); field++) {
        if (layout->float_bytes == 2)
            write_field(groups, field, 2, field ? offsets : record);
        else
            write_field(groups, field, 4, field ? offsets : record);
    }
    if (layout->offset == LW_ZERO_POINT && layout->bits == 8)
        write_field(groups, true, 1, offsets);
    else if (layout->offset == LW_ZERO_POINT)
        for (size_t column = 0; column < HALF; column++)
            offsets[column] = (uint8_t)(groups[column].offset | groups[column + HALF].offset << 4);
    uint8_t *c = record + layout->at_c, *m = record + layout->at_m;
    for (size_t j = 0; c < record + layout->at_m; j++)
        for (size_t column = 0; column < LW_BLOCK_COLUMNS; column++)
            *c++ = (uint8_t)groups[column].c[j];
    for (size_t j = 0; m < values; j += 2)
        for (size_t column = 0; column < LW_BLOCK_COLUMNS; column++, m += 2)
            memcpy(m, groups[column].m + j, 2);
    if (layout->bits == 2)
        write_values(groups, layout->k, values, 2);
    else if (layout->bits == 4)
        write_values(groups, layout->k, values, 4);
    else if (layout->bits == 5)
        write_values(groups, layout->k, values, 5);
    else if (layout->bits == 6)
        write_values(groups, layout->k, values, 6);
    else
        write_values(groups, layout->k, values, 8);
}

static uint32_t read_step(const uint8_t *unit, size_t column, unsigned bits, size_t step) {
    const uint8_t *own = unit + 4 * column;
    if (bits == 8)
        return load(own + step * LW_STEP_BYTES);
    if (bits == 2)
        return load(own) >> 2 * step & EACH_BYTE(3);
    const uint32_t low = load(own + step / 2 * LW_STEP_BYTES) >> 4 * (step % 2) & EACH_BYTE(15);
    if (bits == 5)
        return low |
               (load(unit + HIGH_BITS + 4 * (column % HALF)) >> (column / HALF * 4 + step) & EACH_BYTE(1))
                   << 4;
    return bits == 6 ? low | (load(own + HIGH_BITS) >> 2 * step & EACH_BYTE(3)) << 4 : low;
}

void lw_read_group(const lw_group_layout *layout, const uint8_t *record, size_t column, lw_group *group) {
    const uint8_t *offsets = record + layout->at_offset, *unit = record + layout->at_values;
    group->d = group->offset = 0;
    memcpy(&group->d, record + column * layout->float_bytes, layout->float_bytes);
    if (lw_has_minimums(layout))
        memcpy(&group->offset, offsets + column * layout->float_bytes, layout->float_bytes);
    else if (layout->offset == LW_ZERO_POINT)
        group->offset =
            layout->bits == 8 ? offsets[column] : offsets[column % HALF] >> column / HALF * 4 & 15;
    for (size_t at = layout->at_c + column, j = 0; at < layout->at_m; at += LW_BLOCK_COLUMNS, j++)
        group->c[j] = (int8_t)record[at];
    for (size_t at = layout->at_m + 2 * column, j = 0; at < layout->at_values; at += 32, j += 2)
        memcpy(group->m + j, record + at, 2);
    for (size_t k = 0; k < layout->k; k += LW_UNIT_K, unit += (size_t)32 * layout->bits) {
        LW_UNROLL
        for (size_t step = 0; step < 4; step++)
            store(group->values + k + LW_STEP_K * step, read_step(unit, column, layout->bits, step));
    }
}

static float widen(const lw_group_layout *layout, uint32_t bits) {
    return layout->float_bytes == 2 ? load_fp16(&bits, 1) : lw_float_of_bits(bits);
}

lw_group_terms lw_decode_terms(const lw_group_layout *layout, const lw_group *group) {
    lw_group_terms terms = {.d = widen(layout, group->d), .z = layout->zero};
    if (layout->offset == LW_ZERO_POINT)
        terms.z = (int32_t)group->offset;
    else if (layout->offset == LW_MINIMUM)
        terms.e = widen(layout, group->offset);
    else if (layout->offset == LW_FLOAT_ZERO_POINT)
        terms.e = -(widen(layout, group->offset) * terms.d);
    return terms;
}
