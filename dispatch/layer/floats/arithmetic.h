/* The driver of every layer whose sums are floats. It owns the blocks, the threads and the scratch. It hands
 * blocks of FP32 rows to an arithmetic, which knows the weights, and takes the sums through the epilogue.
 *
 * An operation with weights of its own kind goes through these steps:
 *
 *     lw_start_layer(&layer, call);
 *     ... open layer.input.view, weights.view, bias and output.view, and set layer.params ...
 *     lw_state_product(&layer, n);
 *     lw_open_epilogue(&epilogue, &layer, offsetof(its_command, residual), function);
 *     lw_run_arithmetic(&layer, &epilogue, &arithmetic);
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
    int64_t matrix;
    size_t first_column; /* A multiple of tile_columns from the start of its group. */
    size_t columns;
    uint8_t *work; /* Aligned. It holds nothing from call to call. */
    size_t work_bytes;
    uint8_t *sums; /* May be the output itself: unaligned, and with no room past `columns`. */
    ptrdiff_t sums_stride;
} lw_product_job;

/* It is filled in for each call, and may be the first member of a struct that says more. */
typedef struct lw_arithmetic {
    const char *name;
    uint32_t tile_rows, tile_columns; /* Blocks are whole tiles, except at the ends. */
    uint32_t macs_per_ns;
    uint32_t fetch_rows; /* Fetching the weights takes about as long as multiplying this many rows. */
    size_t most_rows;    /* In a block. */
    size_t block_bytes;  /* The most that the rows of a block should take in scratch. */
    size_t row_bytes;    /* Of a prepared row. */
    size_t work_bytes, least_work_bytes; /* A scratch budget may halve the first, down to the second. */
    bool reads_input;         /* `multiply` finds its inputs itself, and its columns run across the groups. */
    uint32_t weights_flags;   /* LW_INFO_WEIGHTS_PLAIN or LW_INFO_WEIGHTS_STALE, if they apply. */
    lw_view *more_tensors[2]; /* What it reads besides the layer's tensors, or NULL. The driver binds them. */
    /* Fills rows->prepared, once for all the columns that a task multiplies the rows by. May be NULL. */
    void (*prepare)(const struct lw_arithmetic *self, const lw_float_rows *rows, size_t k);
    /* Writes the sums. The driver itself writes the zeros of an empty K. */
    void (*multiply)(const struct lw_arithmetic *self, const lw_product_job *job);
} lw_arithmetic;

/* States input [..., K] and output [..., N] as a layer with one matrix, and checks their sizes and the
 * input's dtype. The weights may have any shape. */
lw_status lw_state_product(lw_layer *layer, int64_t n);

/* Refuses too long a K and too much work. Packing needs this; lw_run_arithmetic does it itself. */
lw_status lw_admit_float_work(const lw_layer *layer);

/* Admits the work and plans. Then it answers a query, all but packed_bytes, or binds the tensors that are not
 * bound yet, checks them for overlaps, and runs. A policy's trace expects the command to start with the input
 * and the weights. */
lw_status lw_run_arithmetic(lw_layer *layer, lw_epilogue *epilogue, const lw_arithmetic *arithmetic);

#endif
