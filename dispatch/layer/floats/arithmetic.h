/* The driver of every layer whose sums are floats. It owns the blocks, the threads and the scratch. It hands
 * blocks of FP32 rows to an arithmetic, which knows the weights, and takes the sums through the epilogue.
 * A layer with an int16 input has the same driver, but its rows are INT16, and its arithmetic stores the
 * outputs.
 */
#ifndef LW_DISPATCH_LAYER_FLOATS_ARITHMETIC_H
#define LW_DISPATCH_LAYER_FLOATS_ARITHMETIC_H

#include "dispatch/layer/floats/epilogue.h"

/* Consecutive output rows that share a matrix of weights and a group. */
typedef struct lw_float_rows {
    const uint8_t *data; /* Rows of K FP32, at any alignment. NULL if K is 0. */
    ptrdiff_t stride;
    int64_t first;
    size_t count;
    uint8_t *prepared; /* Aligned, with row_bytes for each row of whole tiles. */
} lw_float_rows;

/* A block of rows times a range of columns. */
typedef struct lw_product_job {
    const lw_layer *layer;
    const lw_float_rows *rows;
    size_t matrix;
    size_t first_column; /* A multiple of tile_columns from the start of its group. */
    size_t columns;
    uint8_t *work; /* Aligned. It holds nothing from call to call. */
    size_t work_bytes;
    uint8_t *sums; /* May be the output itself: unaligned, and with no room past `columns`. */
    ptrdiff_t sums_stride;
} lw_product_job;

/* What the driver needs to know of an arithmetic. Planning fills one in for each layer. */
typedef struct lw_arithmetic {
    const char *name;
    uint32_t tile_rows, tile_columns; /* Blocks are whole tiles, except at the ends. */
    uint32_t macs_per_ns;
    uint32_t fetch_rows; /* Fetching the weights takes about as long as multiplying this many rows. */
    size_t most_rows;    /* In a block. */
    size_t block_bytes;  /* The most that the rows of a block should take in scratch. */
    size_t row_bytes;    /* Of a prepared row. */
    size_t work_bytes, least_work_bytes; /* A scratch budget may halve the first, down to the second. */
    bool reads_input;       /* `multiply` finds its inputs itself, and its columns run across the groups. */
    uint32_t weights_flags; /* LW_INFO_WEIGHTS_PLAIN or LW_INFO_WEIGHTS_STALE, if they apply. */
    uint32_t int16_k_group; /* Not 0: rows of INT16 must be readable up to a multiple of this many. */
    /* Fills rows->prepared, once for all the columns that a task multiplies the rows by. May be NULL. */
    void (*prepare)(const lw_layer *layer, const lw_float_rows *rows);
    /* Writes the sums. The driver itself writes the zeros of an empty K. */
    void (*multiply)(const lw_product_job *job);
} lw_arithmetic;

static inline bool lw_has_float_sums(const lw_arithmetic *arithmetic) {
    return LW_HAS_FLOAT_LAYERS && !(LW_HAS_INT16_LAYERS && arithmetic->int16_k_group);
}

static inline size_t lw_k_group_of(const lw_arithmetic *arithmetic) {
    return lw_has_float_sums(arithmetic) ? 1 : arithmetic->int16_k_group;
}

#endif
