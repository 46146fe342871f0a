/* The microkernel for block-quantized weights: a tile of rows times a few vectors of columns, with a column
 * in each lane. It reads packed records, or the expanded ones that blocks_template.h makes of them.
 *
 * A tier includes its floats.h, and defines:
 *   DOT, REGISTERS, CHAINS    An lw_block_dot; how many vector registers it has; see add_unit.
 *   MAX_VECTORS               Those in a row of an expanded tile.
 *   words multiply_pairs(a, b), add_pairs(sums, a, b)    Of int16 pairs, into int32.
 *   words load_unsigned(source), load_signed(source)     A byte for each lane.
 *   words load_byte_pairs(source)                        Two bytes for each lane, as int16.
 *   words load_shared_words(source, part), load_shared_bytes(source, part)
 *       The fields that columns i and i + 8 share, for a panel's vector `part`, with its own nibbles the low
 * ones. words look_up(values)     lw_block_table, on each byte. words held(loaded)        The same value. It
 * may keep the compiler from loading it again for each use. */
#include "kernels/shared/block_rows.h"

enum { INT16_SUMS = (lw_block_dot)DOT == LW_INT16_SUMS };
enum { PARTS = LW_BLOCK_COLUMNS / LANES, LINE = LW_STEP_BYTES };
enum { PREFETCH_BYTES = 4096 };

/* An expanded record has a dword for each column in every field, and a byte for each value. */
enum { EXPANDED_OFFSET = LINE, EXPANDED_PANEL = SLAB_K * 24 };

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments name new variables
#define EACH(index, count)                                                                                   \
    LW_UNROLL                                                                                                \
    for (size_t index = 0, index##_count = (size_t)(count); (index) < index##_count; (index)++)
// NOLINTEND(bugprone-macro-parentheses)

/* The constants that one copy of the microkernel is compiled for. */
typedef struct variant {
    unsigned bits; /* 0 for expanded records. */
    bool has_table, has_sub_blocks;
    bool one_run, split;
    unsigned run_units; /* 0 if it varies. */
} variant;

typedef struct tile_words {
    words of[LW_BLOCK_ROWS][MAX_VECTORS];
} tile_words;

typedef struct tile_floats {
    floats of[LW_BLOCK_ROWS][MAX_VECTORS];
} tile_floats;

typedef struct tile {
    lw_row_layout row_layout;
    lw_group_layout layout; /* Of `records`. */
    const uint8_t *rows, *records;
    size_t groups;
    uintptr_t ahead; /* With expanded records, each group prefetches `ahead_lines` from here on. */
    size_t ahead_lines;
} tile;

LW_INLINE words load_words(const uint8_t *source) {
    words loaded;
    memcpy(&loaded, source, sizeof loaded);
    return loaded;
}

LW_INLINE words spread_word(uint32_t word) {
    return (words){0} + word;
}

LW_INLINE words broadcast(const uint8_t *source) {
    return spread_word((uint32_t)lw_load_i32(source));
}

LW_INLINE void prefetch(uintptr_t address) {
    __builtin_prefetch((const void *)address); // NOLINT(performance-no-int-to-ptr): it may be any address
}

LW_INLINE uintptr_t look_ahead(const tile *job, uintptr_t ahead) {
    for (size_t line = 0; line < job->ahead_lines; line++, ahead += LINE)
        __builtin_prefetch((const void *)ahead, 0, 2); // NOLINT(performance-no-int-to-ptr)
    return ahead;
}

LW_INLINE size_t unit_bytes_of(variant kind) {
    return (size_t)32 * (kind.bits ? kind.bits : 8);
}

/* One step's T[v] for one of a panel's vectors. */
LW_INLINE words unpack(variant kind, const uint8_t *unit, size_t part, size_t step) {
    const uint8_t *own = unit + part * VECTOR_BYTES, *high = unit + (size_t)2 * LINE;
    const uint32_t flip = (lw_block_dot)DOT == LW_SIGNED_WEIGHTS ? 0x80808080 : 0;
    if (kind.bits == 0 || kind.bits == 8)
        return load_words(own + step * LINE) ^ (kind.bits ? flip : 0);
    if (kind.bits == 2)
        return held(load_words(own)) >> 2 * step & 0x03030303;
    const words low = held(load_words(own + step / 2 * LINE)) >> 4 * (step % 2) & 0x0f0f0f0f;
    if (kind.bits == 5)
        return low | (load_shared_words(high, part) << (4 - step) & 0x10101010);
    if (kind.bits == 6) {
        const words pairs = held(load_words(high + part * VECTOR_BYTES));
        return low | ((step == 3 ? pairs >> 2 : pairs << (4 - 2 * step)) & 0x30303030);
    }
    return kind.has_table ? look_up(low) ^ flip : low;
}

/* The next five give a record's fields for one of its vectors, as an expanded record stores them. */
LW_INLINE floats load_d(variant kind, const lw_group_layout *layout, const uint8_t *field, size_t part) {
    if (kind.bits && (kind.has_sub_blocks || kind.has_table || kind.bits == 5 || layout->float_bytes == 2))
        return load_fp16(field + part * 2 * LANES, LANES);
    return (floats)load_words(field + part * VECTOR_BYTES);
}

LW_INLINE floats load_e(variant kind, const lw_group_layout *layout, const uint8_t *record, size_t part,
                        floats d) {
    const floats stored = load_d(kind, layout, record + layout->at_offset, part);
    return kind.bits && !kind.has_sub_blocks && layout->offset == LW_FLOAT_ZERO_POINT ? -(stored * d)
                                                                                      : stored;
}

/* What the starts left of -z, as the first of an int16 pair. */
LW_INLINE words load_minus_z(variant kind, const lw_group_layout *layout, const uint8_t *record,
                             size_t part) {
    const uint8_t *field = record + layout->at_offset;
    if (kind.bits == 0)
        return load_words(field + part * VECTOR_BYTES);
    return kind.bits == 8 ? -load_unsigned(field + part * LANES) & 0xffff
                          : LW_COMMON_ZERO - (load_shared_bytes(field, part) & 15);
}

/* With int16 sums, c is in both halves of a lane. */
LW_INLINE words load_c(variant kind, const uint8_t *field, size_t part) {
    if (kind.bits == 0)
        return load_words(field + part * VECTOR_BYTES);
    const words c = load_signed(field + part * LANES);
    return INT16_SUMS ? c << 16 | (c & 0xffff) : c;
}

LW_INLINE words load_m(variant kind, const lw_group_layout *layout, const uint8_t *record, size_t part,
                       size_t pair) {
    const size_t column = pair * LW_BLOCK_COLUMNS + part * LANES;
    return kind.bits ? load_byte_pairs(record + layout->at_m + 2 * column)
                     : load_words(record + layout->at_m + 4 * column);
}

typedef struct shape {
    size_t rows, vectors;
} shape;

/* Whether the accumulators fit beside the two kinds of integer sums, the weights and the constants. */
LW_INLINE bool in_registers(shape size) {
    return size.rows * size.vectors * 4 <= REGISTERS;
}

/* Only expanded tiles are wider than a panel. */
LW_INLINE size_t panel_of(size_t vector) {
    return vector / PARTS * EXPANDED_PANEL;
}

/* A tier defines this afterwards: it adds the products of one unit to the sums. A lone row may spread its
 * steps over CHAINS rows of them, to hide their latency. */
LW_INLINE void add_unit(variant kind, shape size, const uint8_t *q, const uint8_t *unit, tile_words *sums);

#ifdef MULTIPLIES_MATRICES
/* Such a tier has an order of its own for a vector's four expanded steps, and for the sums while a run lasts.
 */
LW_INLINE void arrange_steps(words steps[4]);
LW_INLINE void arrange_sums(variant kind, bool undo, tile_words *sums);
#else
#define arrange_steps(steps) (void)0
#define arrange_sums(kind, undo, sums) (void)0
#endif

/* One pass over a run. */
LW_INLINE void sum_run(variant kind, shape size, const uint8_t *q, const uint8_t *unit, size_t units,
                       tile_words *sums) {
    const size_t chains = size.rows == 1 ? CHAINS : 1;
    EACH(row, size.rows * chains)
    EACH(vector, size.vectors)
    sums->of[row][vector] = row < size.rows ? broadcast(q + 4 * row) : (words){0};
    arrange_sums(kind, false, sums);
    q += 4 * size.rows;
    const uint8_t *const end = unit + units * unit_bytes_of(kind);
    _Pragma("GCC unroll 1") do {
        EACH(line, size.rows > 1 ? (kind.bits + 1) / 2 : 0)
        prefetch((uintptr_t)unit + line * LINE + PREFETCH_BYTES);
        add_unit(kind, size, q, unit, sums);
        q += LW_UNIT_K * size.rows;
        unit += unit_bytes_of(kind);
    }
    while (unit < end)
        ;
    arrange_sums(kind, true, sums);
    EACH(chain, chains - 1)
    EACH(vector, size.vectors)
    sums->of[0][vector] += sums->of[chain + 1][vector];
}

/* Adds a pass's sums, times c or the pass's weight, to the totals. */
LW_INLINE void add_pass(variant kind, shape size, const tile_words *sums, const uint8_t *c, size_t pass,
                        tile_words *totals) {
    EACH(vector, size.vectors) {
        const words factor = kind.has_sub_blocks ? load_c(kind, c + panel_of(vector), vector % PARTS)
                                                 : spread_word(0x10001U << 4 * pass);
        EACH(row, size.rows) {
            const words sum = sums->of[row][vector];
            totals->of[row][vector] += INT16_SUMS            ? multiply_pairs(sum, factor)
                                       : kind.has_sub_blocks ? sum * factor
                                                             : sum;
        }
    }
}

/* A group's I, without the columns' own zero points. */
LW_INLINE void sum_group(variant kind, shape size, const tile *job, const uint8_t *q, const uint8_t *record,
                         tile_words *totals) {
    const lw_row_layout *rows = &job->row_layout;
    const size_t units = kind.run_units ? kind.run_units : rows->run_units;
    const size_t c_mask = INT16_SUMS && kind.has_sub_blocks && units * LW_UNIT_K < job->layout.sub_block_k;
    const size_t turns = kind.one_run ? 1 : rows->runs;
    const uint8_t *unit = record + job->layout.at_values, *c = record + job->layout.at_c;
    *totals = (tile_words){0};
    size_t turn = 0;
    do {
        EACH(pass, kind.split ? 2 : 1) {
            tile_words sums;
            sum_run(kind, size, q, unit, units, &sums);
            add_pass(kind, size, &sums, c, pass, totals);
            q += size.rows * (4 + LW_UNIT_K * units);
        }
        turn++;
        unit += units * unit_bytes_of(kind);
        c += turn & c_mask ? 0 : kind.bits ? LW_BLOCK_COLUMNS : LINE;
    } while (turn < turns);
}

/* `q` is the rows' record. */
LW_INLINE void subtract_zero_points(variant kind, shape size, const lw_group_layout *layout, const uint8_t *q,
                                    const uint8_t *record, tile_words *totals) {
    EACH(vector, size.vectors) {
        const words minus_z = load_minus_z(kind, layout, record + panel_of(vector), vector % PARTS);
        EACH(row, size.rows)
        totals->of[row][vector] =
            add_pairs(totals->of[row][vector], minus_z, broadcast(q + 4 * (size.rows + row)));
    }
}

/* One row's J. `m` holds the pairs of sub-blocks, if there are any. */
LW_INLINE floats sum_minimums(variant kind, shape size, const uint8_t *row_sums, const words *m) {
    if (!kind.has_sub_blocks)
        return (floats)broadcast(row_sums);
    words sum = multiply_pairs(m[0], broadcast(row_sums));
    EACH(pair, 3)
    sum = add_pairs(sum, m[pair + 1], broadcast(row_sums + 4 * (pair + 1) * size.rows));
    return to_floats((ints)sum);
}

/* Adds a group's t * s to the accumulators. */
LW_INLINE void finish_group(variant kind, shape size, const lw_group_layout *layout, const uint8_t *q,
                            const uint8_t *record, const tile_words *totals, bool has_minimums,
                            tile_floats *sums) {
    if (!in_registers(
            size)) /* Or GCC loads all accumulators before the branch that leads here, and spills them. */
        __asm__ volatile("" : "+m"(*sums));
    EACH(vector, size.vectors) {
        const uint8_t *own = record + panel_of(vector);
        const size_t part = vector % PARTS;
        const floats d = load_d(kind, layout, own, part),
                     e = has_minimums ? load_e(kind, layout, own, part, d) : d;
        words m[4] = {0};
        EACH(pair, has_minimums && kind.has_sub_blocks ? 4 : 0)
        m[pair] = load_m(kind, layout, own, part, pair);
        EACH(row, size.rows) {
            const floats total = to_floats((ints)totals->of[row][vector]);
            const floats t =
                has_minimums
                    ? multiply_add(total, d, sum_minimums(kind, size, q + 4 * (size.rows + row), m) * e)
                    : total * d;
            sums->of[row][vector] = multiply_add(t, (floats)broadcast(q + 4 * row), sums->of[row][vector]);
        }
    }
}

LW_INLINE void copy_sums(shape size, const tile_floats *from, tile_floats *to) {
    EACH(row, size.rows)
    EACH(vector, size.vectors)
    to->of[row][vector] = from->of[row][vector];
}

/* Adds the job's groups to `stored`. Where registers are short, the accumulators stay there. */
LW_INLINE void multiply_tile(variant kind, shape size, const tile *job, tile_floats *restrict stored) {
    const lw_group_layout *layout = &job->layout;
    tile_floats own, *sums = in_registers(size) ? &own : stored;
    if (in_registers(size))
        copy_sums(size, stored, &own);
    const bool may_have_zero_points =
        !kind.has_sub_blocks && !kind.has_table && kind.bits != 5 && (kind.bits || !INT16_SUMS);
    const bool has_minimums =
        kind.bits != 6 && !kind.has_table && ((kind.bits && kind.has_sub_blocks) || lw_has_minimums(layout));
    const uint8_t *q = job->rows, *record = job->records;
    uintptr_t ahead = job->ahead;
    size_t left = job->groups;
    do {
        /* A lone row waits for memory, which the CPU's own prefetcher reads fastest if each line is asked for
         * once and in order. So that row only touches the fields before the values, which it needs out of
         * order. */
        EACH(line, kind.bits == 0 ? 0 : kind.has_sub_blocks ? 5 : 1)
        prefetch((uintptr_t)record + line * LINE + (size.rows > 1 ? PREFETCH_BYTES : 0));
        if (kind.bits == 0)
            ahead = look_ahead(job, ahead);
        tile_words totals;
        sum_group(kind, size, job, q + 4 * size.rows * (kind.has_sub_blocks ? 5 : 2), record, &totals);
        if (has_minimums) {
            finish_group(kind, size, layout, q, record, &totals, true, sums);
        } else {
            if (may_have_zero_points && layout->offset == LW_ZERO_POINT)
                subtract_zero_points(kind, size, layout, q, record, &totals);
            finish_group(kind, size, layout, q, record, &totals, false, sums);
        }
        q += size.rows * job->row_layout.bytes;
        record += layout->bytes;
    } while (--left);
    if (in_registers(size))
        copy_sums(size, &own, stored);
}
