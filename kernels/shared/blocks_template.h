/* The vector kernel for block-quantized weights. Few rows unpack the weights in registers. For more, a slab
 * of a few panels is expanded into the L1 cache once, and all rows pass over it.
 *
 * A tier defines what block_tile_template.h lists, and:
 *   SLAB_K, SLAB_PANELS     The size of a slab.
 *   EXPANDING_ROWS          From this many rows on, expanding pays. With 0 it never does.
 *   EVERY_FORMAT            Whether the rarer formats, too, get a tile of four rows that unpacks.
 *   WIDENS_BYTES            With int16 sums. It then defines widening_for, the expansion of 8-bit values.
 *   quantize_rows           As in block_rows_template.h. */
#include "kernels/shared/block_tile_template.h"

enum { SLAB_COLUMNS = SLAB_PANELS * LW_BLOCK_COLUMNS, SLAB_BYTES = SLAB_PANELS * EXPANDED_PANEL };
/* This many tiles' sums wait in the work space from slab to slab. */
enum { CARRIED_TILES = 32, WORK_BYTES = SLAB_BYTES + CARRIED_TILES * sizeof(tile_floats) };

_Static_assert(SLAB_PANELS == 1 || PARTS == 1, "a panel that is left over needs a tile of four rows");

static size_t divide_up(size_t count, size_t part) {
    return (count + part - 1) / part;
}

static lw_group_layout expanded_layout(const lw_group_layout *packed) {
    lw_group_layout layout = *packed;
    const unsigned c_bytes = 4U * (packed->at_m - packed->at_c),
                   m_bytes = 2U * (packed->at_values - packed->at_m);
    layout.offset = lw_has_small_zero_points(packed) ? LW_NO_OFFSET : packed->offset;
    layout.at_offset = EXPANDED_OFFSET;
    layout.at_c = layout.offset ? 2 * LINE : LINE;
    layout.at_m = (uint16_t)(layout.at_c + c_bytes);
    layout.at_values = (uint16_t)(layout.at_m + m_bytes);
    layout.bytes = (uint16_t)(layout.at_values + LW_BLOCK_COLUMNS * packed->k);
    return layout;
}

LW_INLINE void store_words(uint8_t *target, words values) {
    memcpy(target, &values, sizeof values);
}

LW_INLINE void expand_panel(variant kind, const lw_group_layout *given, const uint8_t *record, size_t groups,
                            uint8_t *target) {
    const lw_group_layout layout = *given;
    const bool may_fold = kind.bits <= 4 && !kind.has_sub_blocks && !kind.has_table;
    const bool folds = may_fold && layout.offset == LW_ZERO_POINT, has_offset = layout.offset && !folds;
    for (; groups; groups--, record += layout.bytes) {
        words raises[PARTS] = {0};
        EACH(part, PARTS) {
            const floats d = load_d(kind, &layout, record, part);
            store_words(target + part * VECTOR_BYTES, (words)d);
            if (folds)
                raises[part] = load_minus_z(kind, &layout, record, part) * 0x01010101;
            if (has_offset)
                store_words(target + EXPANDED_OFFSET + part * VECTOR_BYTES,
                            kind.bits == 8 && layout.offset == LW_ZERO_POINT
                                ? load_minus_z(kind, &layout, record, part)
                                : (words)load_e(kind, &layout, record, part, d));
        }
        target += has_offset ? 2 * LINE : LINE;
        for (size_t at = layout.at_c; kind.has_sub_blocks && at < layout.at_m;
             at += LANES, target += VECTOR_BYTES)
            store_words(target, load_c(kind, record + at, 0));
        for (size_t at = layout.at_m; kind.has_sub_blocks && at < layout.at_values;
             at += (size_t)2 * LANES, target += VECTOR_BYTES)
            store_words(target, load_byte_pairs(record + at));
        for (size_t at = layout.at_values; at < layout.bytes;
             at += unit_bytes_of(kind), target += (size_t)4 * LINE) {
            words values[PARTS][4];
            EACH(part, PARTS) {
                EACH(step, 4)
                values[part][step] = unpack(kind, record + at, part, step) + raises[part];
                arrange_steps(values[part]);
            }
            EACH(step, 4)
            EACH(part, PARTS)
            store_words(target + step * LINE + part * VECTOR_BYTES, values[part][step]);
        }
    }
}

typedef void tile_fn(const tile *job, tile_floats *sums);

typedef struct unpacker {
    tile_fn *one_row, *four_rows;
    void (*expand)(const lw_group_layout *layout, const uint8_t *record, size_t groups, uint8_t *target);
} unpacker;

/* With int32 sums a run is a whole sub-block. */
#define VARIANT(width, table, sub_blocks, units)                                                             \
    (variant) {                                                                                              \
        .bits = (width), .has_table = (table), .has_sub_blocks = (sub_blocks),                               \
        .one_run = !(sub_blocks) && (!INT16_SUMS || (table)),                                                \
        .split = INT16_SUMS && ((table) || (width) == 8), .run_units = (units)                               \
    }

#define UNPACKER(name, kind, has_four_rows)                                                                  \
    static void name##_one_row(const tile *job, tile_floats *sums) {                                         \
        multiply_tile(kind, (shape){1, PARTS}, job, sums);                                                   \
    }                                                                                                        \
    static void name##_four_rows(const tile *job, tile_floats *sums) {                                       \
        multiply_tile(kind, (shape){LW_BLOCK_ROWS, PARTS}, job, sums);                                       \
    }                                                                                                        \
    static void name##_expand(const lw_group_layout *layout, const uint8_t *record, size_t groups,           \
                              uint8_t *target) {                                                             \
        expand_panel(kind, layout, record, groups, target);                                                  \
    }                                                                                                        \
    static const unpacker name = {name##_one_row, (has_four_rows) ? name##_four_rows : NULL,                 \
                                  EXPANDING_ROWS != 0 ? name##_expand : NULL}

/* Without a copy for four rows, they are expanded. That keeps the code small where a format is rare, or
 * unpacking is a small part of the work. */
UNPACKER(two_bits, VARIANT(2, false, false, 0), EVERY_FORMAT);
UNPACKER(four_bits, VARIANT(4, false, false, 0), true);
UNPACKER(five_bits, VARIANT(5, false, false, INT16_SUMS ? 0 : 2), EVERY_FORMAT);
UNPACKER(eight_bits, VARIANT(8, false, false, 0), !INT16_SUMS);
UNPACKER(table_of_16, VARIANT(4, true, false, 2), EVERY_FORMAT);
UNPACKER(q4_k, VARIANT(4, false, true, 2), true);
UNPACKER(q5_k, VARIANT(5, false, true, INT16_SUMS ? 1 : 2), EVERY_FORMAT);
UNPACKER(q6_k, VARIANT(6, false, true, 1), true);

static const unpacker *unpacker_for(const lw_group_layout *layout) {
    if (lw_has_sub_blocks(layout))
        return layout->bits == 4 ? &q4_k : layout->bits == 5 ? &q5_k : &q6_k;
    if (layout->bits == 4)
        return layout->has_table ? &table_of_16 : &four_bits;
    return layout->bits == 2 ? &two_bits : layout->bits == 5 ? &five_bits : &eight_bits;
}

#define EXPANDED(name, ...)                                                                                  \
    static void name(const tile *job, tile_floats *sums) {                                                   \
        multiply_tile((variant){__VA_ARGS__}, (shape){LW_BLOCK_ROWS, MAX_VECTORS}, job, sums);               \
    }

EXPANDED(expanded_one_run, .one_run = true)
EXPANDED(expanded_sub_blocks, .has_sub_blocks = true)
EXPANDED(expanded_runs, .one_run = false)

/* How records are expanded, and what multiplies by them then. */
typedef struct expansion {
    lw_group_layout layout;
    void (*expand)(const lw_group_layout *layout, const uint8_t *record, size_t groups, uint8_t *target);
    tile_fn *multiply;
} expansion;

#ifdef WIDENS_BYTES
static expansion widening_for(const lw_group_layout *packed);
#endif

static expansion expansion_for(const lw_group_layout *packed, const lw_row_layout *rows) {
#ifdef WIDENS_BYTES
    if (rows->passes == 2)
        return widening_for(packed);
#endif
    tile_fn *const plain = INT16_SUMS && rows->runs > 1 ? expanded_runs : expanded_one_run;
    return (expansion){expanded_layout(packed), unpacker_for(packed)->expand,
                       lw_has_sub_blocks(packed) ? expanded_sub_blocks : plain};
}

/* The part of the job's sums that a tile covers. */
typedef struct area {
    size_t row, rows, column, columns;
} area;

LW_INLINE void start_sums(const lw_block_job *job, area place, tile_floats *sums) {
    EACH(row, LW_BLOCK_ROWS)
    EACH(vector, MAX_VECTORS)
    sums->of[row][vector] = (floats){0};
    for (size_t row = 0; job->first_group && row < place.rows; row++)
        memcpy(sums->of[row], lw_sums_at(job, place.row + row, place.column), 4 * place.columns);
}

/* Adding 0 removes -0. Doing so before the last group changes no result. */
LW_INLINE void end_sums(const lw_block_job *job, area place, const tile_floats *sums) {
    for (size_t row = 0; row < place.rows; row++) {
        uint8_t *target = lw_sums_at(job, place.row + row, place.column);
        for (size_t column = 0; column < place.columns; column += LANES)
            store_floats(target + 4 * column, sums->of[row][column / LANES] + 0.0F,
                         lw_min_size(LANES, place.columns - column));
    }
}

/* The rows from `first_row` on, times the columns in [column, end). */
static void multiply_packed(const lw_block_job *job, tile *part, size_t first_row, size_t column,
                            size_t end) {
    const unpacker *format = unpacker_for(job->layout);
    part->layout = *job->layout;
    part->groups = job->groups;
    for (; column < end; column += LW_BLOCK_COLUMNS) {
        part->records = job->panels + column / LW_BLOCK_COLUMNS * job->panel_stride;
        for (size_t row = first_row, height; row < job->row_count; row += height) {
            height = lw_tile_height(job->row_count - row);
            const area place = {row, lw_min_size(height, job->row_count - row), column,
                                lw_min_size(LW_BLOCK_COLUMNS, end - column)};
            tile_floats sums;
            part->rows = lw_prepared_rows(job, &part->row_layout, row, 0);
            start_sums(job, place, &sums);
            (height == 1 ? format->one_row : format->four_rows)(part, &sums);
            end_sums(job, place, &sums);
        }
    }
}

/* Tiles of four rows, times one slab's width. Meanwhile the panels that follow are fetched, a little for each
 * group of each tile. */
static void multiply_expanded(const lw_block_job *job, tile *part, area whole) {
    const lw_group_layout *packed = job->layout;
    const expansion way = expansion_for(packed, &part->row_layout);
    const uint8_t *panels = job->panels + whole.column / LW_BLOCK_COLUMNS * job->panel_stride;
    const size_t tiles = divide_up(whole.rows, LW_BLOCK_ROWS);
    part->layout = way.layout;
    part->records = job->work;
    const size_t most_groups = lw_min_size(SLAB_K / packed->k, EXPANDED_PANEL / part->layout.bytes);
    const size_t slab_groups = divide_up(job->groups, divide_up(job->groups, most_groups));
    const size_t share = divide_up((size_t)SLAB_PANELS * packed->bytes, tiles);
    part->ahead = (uintptr_t)panels + SLAB_PANELS * job->panel_stride;
    part->ahead_lines = whole.row ? 0 : divide_up(share, LINE);
    for (size_t group = 0; group < job->groups; group += part->groups) {
        part->groups = lw_min_size(slab_groups, job->groups - group);
        for (size_t panel = 0; panel < SLAB_PANELS; panel++)
            way.expand(packed, panels + panel * job->panel_stride + group * packed->bytes, part->groups,
                       job->work + panel * EXPANDED_PANEL);
        tile_floats *sums = (tile_floats *)(job->work + SLAB_BYTES);
        for (size_t done = 0; done < whole.rows; done += LW_BLOCK_ROWS, sums++) {
            const area place = {whole.row + done, lw_min_size(LW_BLOCK_ROWS, whole.rows - done), whole.column,
                                whole.columns};
            part->rows = lw_prepared_rows(job, &part->row_layout, place.row, group);
            if (group == 0)
                start_sums(job, place, sums);
            way.multiply(part, sums);
            part->ahead += share * part->groups;
            if (group + part->groups == job->groups)
                end_sums(job, place, sums);
        }
    }
}

static bool should_expand(const lw_group_layout *layout, size_t rows) {
    enum { ROWS_FOR_HIGH_BITS = 23 }; /* Those take three times as long to unpack as nibbles. */
    if (EXPANDING_ROWS == 0)
        return false;
    const bool has_high_bits = layout->bits == 5 || layout->bits == 6;
    size_t least = unpacker_for(layout)->four_rows ? EXPANDING_ROWS : 1;
    if (has_high_bits)
        least = lw_min_size(least, ROWS_FOR_HIGH_BITS);
    return rows >= least;
}

static void multiply_blocks(const lw_block_job *job) {
    tile part = {.row_layout = lw_lay_out_rows(job->layout, (lw_block_dot)DOT)};
    const size_t tall_rows = lw_tall_rows(job->row_count);
    const bool expands = should_expand(job->layout, tall_rows);
    size_t column = 0;
    for (; expands && column + SLAB_COLUMNS - LW_BLOCK_COLUMNS < job->columns; column += SLAB_COLUMNS) {
        const size_t columns = lw_min_size(SLAB_COLUMNS, job->columns - column),
                     tiles = divide_up(tall_rows, LW_BLOCK_ROWS);
        const size_t block_rows = divide_up(tiles, divide_up(tiles, CARRIED_TILES)) * LW_BLOCK_ROWS;
        for (size_t row = 0; row < tall_rows; row += block_rows)
            multiply_expanded(job, &part,
                              (area){row, lw_min_size(block_rows, tall_rows - row), column, columns});
        multiply_packed(job, &part, tall_rows, column, column + columns);
    }
    multiply_packed(job, &part, 0, column, job->columns);
}

#include "kernels/shared/block_entries_template.h"

#define BLOCK_KERNEL(tier, name, macs_per_ns)                                                                \
    {tier, name, SLAB_COLUMNS, macs_per_ns, WORK_BYTES, row_bytes, quantize, multiply_blocks, dequantize}
