/* How the vector kernels for block-quantized weights want their rows.
 *
 * Rows come in tiles of four; a last one or two rows are tiles of their own, and a last three repeat a row.
 * A tile is one record for each group, and each field of a record is there once for each row:
 *   s       A float.
 *   sums    The sum of the group's q: as a float if there are minimums, else as int32. With sub-blocks it is
 *           four dwords instead, which hold the int16 sums of each 32 k.
 *   runs    For each run and pass, a dword with which its sums start, and then the 16 bytes of each unit.
 *
 * A run is the k whose products a kernel adds up before it widens or scales them. Its start is -z times the
 * sum of its bytes. Where products add up in int16, the start is two such values, wrapped, for the first and
 * the last two k of every step; and a lone row takes two passes through 8-bit weights, with q & 15 and with q
 * >> 4. kernels/avx2/blocks_int16.h has the layout for four such rows. */
#ifndef LW_KERNELS_SHARED_BLOCK_ROWS_H
#define LW_KERNELS_SHARED_BLOCK_ROWS_H

#include "kernels/blocks.h"

/* How a kernel multiplies. With signed weights, it takes 128 off values of 8 bits, and so off their z. */
typedef enum lw_block_dot { LW_UNSIGNED_WEIGHTS, LW_SIGNED_WEIGHTS, LW_INT16_SUMS } lw_block_dot;

typedef struct lw_row_layout {
    unsigned k;
    int zero;
    bool int16_sums, has_minimums;
    unsigned runs, run_units, passes, sum_words;
    size_t bytes; /* Of one row in a record. */
} lw_row_layout;

/* Zero points of up to 4 bits count from this one, which the starts take care of. Expanding a record can then
 * add the difference to its values, which stay positive. */
enum { LW_COMMON_ZERO = 15 };

static inline bool lw_has_small_zero_points(const lw_group_layout *group) {
    return group->offset == LW_ZERO_POINT && group->bits <= 4;
}

static inline lw_row_layout lw_lay_out_rows(const lw_group_layout *group, lw_block_dot dot) {
    const bool is_wide = group->bits == 8 || group->has_table;
    lw_row_layout rows;
    rows.k = group->k;
    rows.zero = group->zero - (is_wide && dot == LW_SIGNED_WEIGHTS ? 128 : 0);
    if (lw_has_small_zero_points(group))
        rows.zero = LW_COMMON_ZERO;
    rows.int16_sums = dot == LW_INT16_SUMS;
    rows.has_minimums = lw_has_minimums(group);
    rows.run_units = group->sub_block_k / LW_UNIT_K;
    /* An int16 holds half of a run's products. With 32 k that allows |T[v] - z| * |q| up to 2047, which only
     * 5 and 8 bits without a z in the middle exceed. */
    if (rows.int16_sums)
        rows.run_units = rows.run_units == 1 || (group->bits > 4 && group->zero == 0) ? 1 : 2;
    rows.runs = group->k / LW_UNIT_K / rows.run_units;
    rows.passes = is_wide && rows.int16_sums ? 2 : 1;
    rows.sum_words = lw_has_sub_blocks(group) ? 4 : 1;
    rows.bytes = 4 + 4 * rows.sum_words + rows.runs * rows.passes * (4 + LW_UNIT_K * rows.run_units);
    return rows;
}

/* The height of the tile that starts with this many rows left. */
static inline size_t lw_tile_height(size_t rows_left) {
    return rows_left > 2 ? LW_BLOCK_ROWS : 1;
}

/* Those of the rows that lie in tiles of four. */
static inline size_t lw_tall_rows(size_t rows) {
    return rows % LW_BLOCK_ROWS == 3 ? rows : rows - rows % LW_BLOCK_ROWS;
}

/* The record of one of a job's groups, in the tile that starts at `row`. */
static inline const uint8_t *lw_prepared_rows(const lw_block_job *job, const lw_row_layout *layout,
                                              size_t row, size_t group) {
    const size_t height = lw_tile_height(job->row_count - row);
    return job->rows + (row * job->row_groups + height * (job->first_group + group)) * layout->bytes;
}

static inline uint8_t *lw_sums_at(const lw_block_job *job, size_t row, size_t column) {
    return job->sums + (ptrdiff_t)row * job->stride + sizeof(float) * column;
}

typedef int8_t unit_bytes __attribute__((vector_size(LW_UNIT_K)));
typedef int16_t unit_sums __attribute__((vector_size(LW_UNIT_K)));

void lw_quantize_rows_avx2(const lw_row_layout *layout, const lw_block_rows *rows, uint8_t *prepared);
void lw_quantize_rows_neon(const lw_row_layout *layout, const lw_block_rows *rows, uint8_t *prepared);

#endif
